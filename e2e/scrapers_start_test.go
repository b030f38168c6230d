//go:build bench

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"container_exporter/e2e/lab"
)

const (
	vmagent       = "vmagent"
	otelCollector = "collector"
)

// receivers store what the scraper of that name pushes, and evaluate the shipped rules on it.
type receivers map[string]*lab.Prometheus

// scrapers all read the same exporter.
type scrapers struct {
	// direct scrapes it by itself.
	direct    *lab.Prometheus
	receivers receivers
	// While outage is set, each push is answered with 503.
	outage *atomic.Bool
}

// startScrapers takes a file of deploy/prometheus, and those of deploy/opentelemetry that stand for it.
func startScrapers(t *testing.T, to receivers, prometheusFile string, collectorFiles ...string) scrapers {
	t.Helper()
	config := lab.Repo("deploy/prometheus", prometheusFile)
	s := scrapers{direct: lab.StartPrometheus(t, config), receivers: to, outage: new(atomic.Bool)}
	startVmagent(t, config, s.writeURL(t, vmagent))
	startCollector(t, collectorFiles, s.writeURL(t, otelCollector))
	return s
}

// startReceiver takes further fields of its configuration, in YAML's flow style.
func startReceiver(t *testing.T, fields string) *lab.Prometheus {
	t.Helper()
	config := fmt.Sprintf("{global: {evaluation_interval: %v}, rule_files: [%q], %s}", shippedInterval, lab.Repo("deploy/prometheus/rules.yml"), fields)
	return lab.StartPrometheus(t, lab.WriteFile(t, "receiver.yml", config), "--web.enable-remote-write-receiver")
}

// writeURL starts a proxy in front of a scraper's receiver.
func (s scrapers) writeURL(t *testing.T, scraper string) string {
	t.Helper()
	receiver, err := url.Parse(s.receivers[scraper].URL)
	noError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.outage.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/api/v1/write"
}

func startVmagent(t *testing.T, config, writeURL string) {
	t.Helper()
	flags := []string{"-promscrape.config.strictParse=false", "-promscrape.maxScrapeSize=256MiB", "-remoteWrite.queues=1"}
	for _, flag := range flags {
		if !strings.Contains(shippedFile(t, "docs/scrapers.md"), flag) {
			t.Fatalf("the manual does not give %s", flag)
		}
	}
	cmd := exec.Command(lab.Given(t, "VMAGENT"), append(flags, "-promscrape.config="+config, "-remoteWrite.url="+writeURL)...)
	cmd.Dir = t.TempDir() // It keeps its queue there.
	lab.StartCmd(t, cmd)
}

func startCollector(t *testing.T, files []string, writeURL string) {
	t.Helper()
	cmd := exec.Command(lab.Given(t, "OTELCOL"))
	for _, file := range files {
		cmd.Args = append(cmd.Args, "--config="+lab.Repo("deploy/opentelemetry", file))
	}
	cmd.Env = append(os.Environ(), "REMOTE_WRITE_URL="+writeURL)
	lab.StartCmd(t, cmd)
}
