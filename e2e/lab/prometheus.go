package lab

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"github.com/prometheus/common/model"
)

// Prometheus is a real server, of the version that the node has.
type Prometheus struct {
	*Process
	// URL is the root of its web server.
	URL string
}

// StaticConfig writes a configuration that scrapes each host:port every second, as
// the job "container_exporter", and returns its path.
func StaticConfig(tb testing.TB, addresses ...string) string {
	tb.Helper()
	targets, err := json.Marshal(addresses)
	must(tb, err)
	return WriteFile(tb, "prometheus.yml", fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
scrape_configs:
- job_name: container_exporter
  static_configs: [{targets: %s}]
`, targets))
}

// StartPrometheus starts Prometheus with a configuration file, and waits until it
// is ready. Its first scrape comes some seconds later.
func StartPrometheus(tb testing.TB, configFile string, flags ...string) *Prometheus {
	tb.Helper()
	Need(tb, "prometheus")
	address := FreeAddress(tb)
	flags = append([]string{"--config.file", configFile, "--storage.tsdb.path", tb.TempDir(), "--web.listen-address", address}, flags...)
	p := &Prometheus{Process: Start(tb, "prometheus", flags...), URL: "http://" + address}
	p.AwaitReady(tb, func() error {
		_, err := Get(p.URL + "/-/ready")
		return err
	})
	return p
}

// Query returns the present value of an expression that gives a vector.
func (p *Prometheus) Query(tb testing.TB, expression string) Metrics {
	tb.Helper()
	body, err := Get(p.URL + "/api/v1/query?query=" + url.QueryEscape(expression))
	must(tb, err)
	var answer struct {
		Data struct {
			Result model.Vector `json:"result"`
		} `json:"data"`
	}
	must(tb, json.Unmarshal([]byte(body), &answer))
	metrics := make(Metrics, 0, len(answer.Data.Result))
	for _, sample := range answer.Data.Result {
		labels := Labels{}
		for name, value := range sample.Metric {
			labels[string(name)] = string(value)
		}
		name := labels[model.MetricNameLabel]
		delete(labels, model.MetricNameLabel)
		metrics = append(metrics, Series{Name: name, Labels: labels, Value: float64(sample.Value)})
	}
	return metrics
}

// Await waits until an expression returns data, and returns it.
func (p *Prometheus) Await(tb testing.TB, expression string) Metrics {
	tb.Helper()
	var metrics Metrics
	Eventually(tb, func() error {
		if metrics = p.Query(tb, expression); len(metrics) == 0 {
			return fmt.Errorf("no data for %s", expression)
		}
		return nil
	})
	return metrics
}
