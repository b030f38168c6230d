package deploy

import (
	"encoding/json"
	"testing"
)

// The collector cannot read a Prometheus file that names rules, so its own files repeat the jobs.
func TestCollectorHasPrometheusJobs(t *testing.T) {
	type config struct {
		Jobs json.RawMessage `json:"scrape_configs"`
	}
	for collectorFile, prometheusFile := range map[string]string{
		"opentelemetry/collector.yml":  "prometheus/prometheus.yml",
		"opentelemetry/kubernetes.yml": "prometheus/kubernetes.yml",
	} {
		var want config
		decode(t, prometheusFile, &want)
		var collector struct {
			Receivers struct{ Prometheus struct{ Config config } }
		}
		decode(t, collectorFile, &collector)
		if got := collector.Receivers.Prometheus.Config; string(got.Jobs) != string(want.Jobs) {
			t.Errorf("the jobs differ:\n%s: %s\n%s: %s", collectorFile, got.Jobs, prometheusFile, want.Jobs)
		}
	}
}
