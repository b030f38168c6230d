package lab

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Target is the URL of a page of metrics.
type Target string

// KubeletCadvisor is the cAdvisor inside a node's kubelet.
const KubeletCadvisor Target = "http://127.0.0.1:10255/metrics/cadvisor"

// Exporter is a running container_exporter.
type Exporter struct {
	*Process
	Target
	// Address is its host:port.
	Address string
}

// StartExporter starts the exporter on a free port, and waits until it listens.
func StartExporter(tb testing.TB, flags ...string) *Exporter {
	tb.Helper()
	address := FreeAddress(tb)
	return StartExporterCmd(tb, address, exec.Command(Binary(tb), append([]string{"--web.listen-address=" + address}, flags...)...))
}

// StartExporterCmd is [StartExporter] for a whole command, which must listen on address.
// When the test ends, an exporter that still runs must stop cleanly on SIGTERM.
func StartExporterCmd(tb testing.TB, address string, cmd *exec.Cmd) *Exporter {
	tb.Helper()
	process := StartCmd(tb, cmd)
	process.AwaitReady(tb, func() error { return dial("tcp", address) })
	tb.Cleanup(func() {
		if process.Running() {
			process.Stop(tb)
		} else if code := process.Wait(tb); code > 0 {
			tb.Errorf("the exporter ended with status %d", code)
		}
	})
	return &Exporter{Process: process, Target: Target("http://" + address + "/metrics"), Address: address}
}

// URL returns the URL of one of the exporter's routes.
func (e *Exporter) URL(route string) string { return "http://" + e.Address + route }

// AdminToken returns the bearer token of a cluster's administrator.
func AdminToken() string { return os.Getenv("LAB_TOKEN") }

// Get returns the body of a page. Any status but 200 is an error. On a cluster it asks as the
// administrator. It verifies no certificate.
func Get(url string) (string, error) { return GetAs(url, AdminToken()) }

var client = http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// GetAs is [Get] with another bearer token, or with none.
func GetAs(url, token string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// TryScrape is [Target.Scrape] for a target that may be down, or for another goroutine.
func (t Target) TryScrape() (Metrics, error) {
	body, err := Get(string(t))
	if err != nil {
		return nil, err
	}
	return Parse(strings.NewReader(body))
}

// Scrape returns the target's series. An error, bad syntax or a doubled series fails the test.
func (t Target) Scrape(tb testing.TB) Metrics {
	tb.Helper()
	metrics, err := t.TryScrape()
	must(tb, err)
	return metrics
}

// Until scrapes until check returns nil, and returns that scrape.
func (t Target) Until(tb testing.TB, check func(Metrics) error) Metrics {
	tb.Helper()
	var metrics Metrics
	Eventually(tb, func() error {
		metrics = t.Scrape(tb)
		return check(metrics)
	})
	return metrics
}

// Await scrapes until [Metrics.Check] holds, and returns that scrape.
func (t Target) Await(tb testing.TB, name string, labels Labels, want Range) Metrics {
	tb.Helper()
	return t.Until(tb, func(m Metrics) error { return m.Check(name, labels, want) })
}

// AwaitAbsent scrapes until no series matches, and returns that scrape.
func (t Target) AwaitAbsent(tb testing.TB, name string, labels Labels) Metrics {
	tb.Helper()
	return t.Until(tb, func(m Metrics) error { return m.CheckAbsent(name, labels) })
}
