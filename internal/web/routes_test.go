package web

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"container_exporter/internal/status"
)

// fakeNode is a Node whose text the function writes.
type fakeNode func(io.Writer) error

func (n fakeNode) Snapshot() (func(io.Writer) error, func()) { return n, func() {} }

func (fakeNode) Report(context.Context) status.Node {
	return status.Node{Containers: []status.Container{{Name: "shop"}}}
}

const oneSeries = "container_last_seen{id=\"/\"} 1\n"

func writeOneSeries(w io.Writer) error {
	_, err := io.WriteString(w, oneSeries)
	return err
}

var silent = slog.New(slog.DiscardHandler)

func newTestServer(t *testing.T, config Config, node fakeNode) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.Config = newServer(config, node, prometheus.NewRegistry(), newRefusals(silent), silent)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func startServer(t *testing.T, config Config, node fakeNode) *httptest.Server {
	server := newTestServer(t, config, node)
	server.Start()
	return server
}

// reply is a response with its body read, and not decompressed.
type reply struct {
	status int
	header http.Header
	body   string
}

func ask(t *testing.T, method, url string, header http.Header) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if header != nil {
		request.Header = header
	}
	response, err := (&http.Transport{DisableCompression: true, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func TestRoutes(t *testing.T) {
	usual := Config{TelemetryPath: "/metrics"}
	moved := Config{TelemetryPath: "/{stats} x", RoutePrefix: "/node"}
	for _, c := range []struct {
		config       Config
		method, path string
		status       int
		text         string
	}{
		{usual, "GET", "/metrics", 200, oneSeries},
		{usual, "GET", "/metrics/?collect=all", 200, oneSeries},
		{usual, "GET", "/metrics/cadvisor", 200, oneSeries},
		{usual, "GET", "/healthz", 200, "ok"},
		{usual, "GET", "/status", 200, `"name":"shop"`},
		{usual, "GET", "/", 200, `href="./metrics"`},
		{usual, "HEAD", "/metrics", 200, ""},
		{usual, "POST", "/metrics", 405, "GET"},
		{usual, "GET", "/api/v1.3/docker", 404, "as JSON, ask /status."},
		{usual, "GET", "/containers/", 302, `href="/"`},
		{usual, "GET", "/docker/0123abcd", 302, `href="/"`},
		{usual, "GET", "/dockerfile", 404, "/metrics"},
		{usual, "GET", "/debug/pprof/", 404, "/metrics"},
		{moved, "GET", "/node/{stats} x", 200, oneSeries},
		{moved, "GET", "/node/healthz", 200, "ok"},
		{moved, "GET", "/node/", 200, `href="./status"`},
		{moved, "GET", "/node", 302, `"/node/"`},
		{moved, "GET", "/", 302, `"/node/"`},
		{moved, "GET", "/metrics", 404, "/node/{stats} x"},
		{Config{TelemetryPath: "/"}, "GET", "/", 200, oneSeries},
	} {
		got := ask(t, c.method, startServer(t, c.config, writeOneSeries).URL+c.path, nil)
		if got.status != c.status || !strings.Contains(got.body, c.text) {
			t.Errorf("%s %s: got %d %q, want %d with %q", c.method, c.path, got.status, got.body, c.status, c.text)
		}
	}
}

func TestEveryPrometheusGetsTheTextFormat(t *testing.T) {
	server := startServer(t, Config{TelemetryPath: "/metrics"}, writeOneSeries)
	for _, accept := range []string{
		"",
		"application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
		"application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6,text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3,text/plain;version=0.0.4;q=0.2,*/*;q=0.1",
	} {
		got := ask(t, "GET", server.URL+"/metrics", http.Header{"Accept": {accept}})
		if format := expfmt.ResponseFormat(got.header); format.FormatType() != expfmt.TypeTextPlain {
			t.Errorf("Accept %q: got %q", accept, got.header.Get("Content-Type"))
		}
		if !strings.HasPrefix(got.body, oneSeries) || !strings.Contains(got.body, "container_exporter_scrapes_refused_total{") {
			t.Errorf("Accept %q: want the node's series and then the registry's, got %q", accept, got.body)
		}
	}
}

func TestCompression(t *testing.T) {
	server := startServer(t, Config{TelemetryPath: "/metrics"}, writeOneSeries)
	plain := ask(t, "GET", server.URL+"/metrics", nil).body
	for offer, wantGzip := range map[string]bool{
		"gzip": true, "GZIP": true, "zstd, gzip ; q=0.1": true, "identity;q=0.5, gzip": true,
		"": false, "identity": false, "zstd, br": false, "gzip;q=0": false, "gzip;q=0.000, *": false,
	} {
		got := ask(t, "GET", server.URL+"/metrics", http.Header{"Accept-Encoding": {offer}})
		if (got.header.Get("Content-Encoding") == "gzip") != wantGzip {
			t.Errorf("offer %q: got encoding %q", offer, got.header.Get("Content-Encoding"))
			continue
		}
		if wantGzip {
			got.body = gunzip(t, got.body)
		}
		if got.body != plain {
			t.Errorf("offer %q: got %q, want %q", offer, got.body, plain)
		}
	}
}

func gunzip(t *testing.T, compressed string) string {
	reader, err := gzip.NewReader(strings.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(plain)
}

func TestFailedScrapeAbortsTheResponse(t *testing.T) {
	server := startServer(t, Config{TelemetryPath: "/metrics"}, func(w io.Writer) error {
		_, _ = io.WriteString(w, strings.Repeat(oneSeries, 1000))
		return errors.New("failed halfway")
	})
	for _, plain := range []bool{false, true} {
		response, err := (&http.Client{Transport: &http.Transport{DisableCompression: plain}}).Get(server.URL + "/metrics")
		if err == nil {
			_, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if err == nil {
			t.Errorf("uncompressed: %v: the client saw no error", plain)
		}
	}
}
