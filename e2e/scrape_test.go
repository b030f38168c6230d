package e2e

import (
	"compress/gzip"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"testing"

	"container_exporter/e2e/lab"
)

// acceptHeaders are what each version of Prometheus sends by default.
var acceptHeaders = map[string]string{
	"2.42": "application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
	"3": "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.6,application/openmetrics-text;version=0.0.1;q=0.5," +
		"text/plain;version=1.0.0;escaping=allow-utf-8;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=0.2",
	"3 with native histograms": "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6," +
		"application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,application/openmetrics-text;version=0.0.1;q=0.4," +
		"text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3,text/plain;version=0.0.4;q=0.2,*/*;q=0.1",
}

func TestScrapedByPrometheus(t *testing.T) {
	lab.Run(t, lab.Node{Pods: 3, Needs: []string{"prometheus"}}, func(t *testing.T) {
		exporter := lab.StartExporter(t, "--label-mode=kubelet")
		prometheus := lab.StartPrometheus(t, lab.StaticConfig(t, exporter.Address))

		for version, accept := range acceptHeaders {
			t.Run("Accept of "+version, func(t *testing.T) { testAccept(t, exporter, accept) })
		}

		t.Run("CPU by pod", func(t *testing.T) {
			want := []string{
				`{namespace="team-0",pod="app-0-node01"}`, `{namespace="team-1",pod="app-1-node01"}`, `{namespace="team-2",pod="app-2-node01"}`,
			}
			lab.Eventually(t, func() error {
				rates := prometheus.Query(t, `sum by (namespace, pod) (rate(container_cpu_usage_seconds_total{container!=""}[1m]))`)
				var busy []string
				for _, rate := range rates {
					if 0 < rate.Value && rate.Value <= 0.5 { // Each pod's limit.
						busy = append(busy, rate.Labels.String())
					}
				}
				if slices.Sort(busy); len(rates) != len(want) || !slices.Equal(busy, want) {
					return fmt.Errorf("the query gives\n%vwant some CPU for each of %v", rates, want)
				}
				return nil
			})
		})
	})
}

// testAccept checks that the Content-Type is one that Prometheus knows, and is true of the body.
func testAccept(t *testing.T, exporter *lab.Exporter, accept string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, exporter.URL("/metrics"), nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()

	contentType := response.Header.Get("Content-Type")
	if media, params, err := mime.ParseMediaType(contentType); err != nil || media != "text/plain" || params["version"] != "0.0.4" {
		t.Fatalf("the Content-Type is %q", contentType)
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "gzip" {
		t.Fatalf("the Content-Encoding is %q", encoding)
	}
	text, err := gzip.NewReader(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	metrics, err := lab.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/"}, lab.AtLeast(1))
}
