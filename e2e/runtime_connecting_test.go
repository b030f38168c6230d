package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
	"container_exporter/internal/status"
)

func TestDockerIsSlowToAnswer(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"chromium"}}, func(t *testing.T) {
		docker := lab.StartDocker(t)
		lab.DockerRun(t, "web", []string{"--network=none"})
		thaw := lab.Freeze(t, docker.PID())
		exporter, metrics, report := observeBeforeTimeout(t)
		replay := replayStatus(t, exporter, report)

		t.Run("metrics", func(t *testing.T) {
			noError(t, metrics.CheckAbsent("container_exporter_runtime_up", lab.Labels{"runtime": "docker"}))
		})
		t.Run("JSON", func(t *testing.T) {
			var node status.Node
			noError(t, json.Unmarshal([]byte(report), &node))
			want := status.Runtime{Name: "docker", Address: lab.DockerSocket, Connecting: true}
			if !slices.Contains(node.Runtimes, want) {
				t.Errorf("the runtimes are %+v, want %+v among them", node.Runtimes, want)
			}
		})
		t.Run("status", func(t *testing.T) {
			args := []string{"status", "--web.listen-address=" + replay.Listener.Addr().String()}
			if printed := expectExit(t, 0, args, "docker at "+lab.DockerSocket+" is connecting"); strings.Contains(printed, "is down") {
				t.Errorf("status says:\n%s", printed)
			}
		})
		t.Run("page", func(t *testing.T) {
			b := openTab(t)
			inTab(b, chromedp.Navigate(replay.URL))
			b.expect("#runtimes .badge", "docker is ")
			page := strings.Join(b.texts("main"), "")
			if !strings.Contains(page, "docker is connecting") || strings.Contains(page, "is down") || strings.Contains(page, "No container runs here") {
				t.Errorf("the page says: %s", page)
			}

			thaw()
			replay.isLive.Store(true)
			b.expect("#runtimes .badge", "docker is up")
			b.expect(rowNames, "^web$")
			b.expect(".empty", "^$")
		})
		t.Run("Docker answers", func(t *testing.T) {
			thaw()
			plainDocker().awaitUp(t, exporter, 1)
			awaitState(t, exporter, lab.Labels{"name": "web"}, "running")
		})
	})
}

// observeBeforeTimeout returns a new exporter, and what it served while its first request to Docker
// was open. If the machine stalls until that request has timed out, it takes another exporter.
func observeBeforeTimeout(t *testing.T) (exporter *lab.Exporter, metrics lab.Metrics, report string) {
	t.Helper()
	lab.Eventually(t, func() error {
		exporter = lab.StartExporter(t)
		var err error
		report, err = lab.Get(exporter.URL("/status"))
		noError(t, err)
		metrics = exporter.Scrape(t)
		timeouts := metrics.Where(func(s lab.Series) bool { return s.Value > 0 })
		return timeouts.CheckAbsent("container_exporter_runtime_errors_total", lab.Labels{"runtime": "docker", "cause": "timeout"})
	})
	return exporter, metrics, report
}

// statusReplay is an exporter whose /status stays as it was, however long a client takes to start.
type statusReplay struct {
	*httptest.Server
	// isLive ends the replay.
	isLive atomic.Bool
}

func replayStatus(t *testing.T, exporter *lab.Exporter, report string) *statusReplay {
	t.Helper()
	target, err := url.Parse(exporter.URL("/"))
	noError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	replay := &statusReplay{}
	replay.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/status" || replay.isLive.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.WriteString(w, report)
	}))
	t.Cleanup(replay.Close)
	return replay
}
