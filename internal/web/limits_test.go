package web

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const testTimeout = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func refused(cause cause, times int) string {
	return fmt.Sprintf("container_exporter_scrapes_refused_total{cause=%q} %d\n", cause, times)
}

func TestRequestPastTheLimitIsRefused(t *testing.T) {
	entered, release := make(chan struct{}, 10), make(chan struct{})
	server := startServer(t, Config{TelemetryPath: "/metrics", MaxRequests: 2}, func(w io.Writer) error {
		entered <- struct{}{}
		<-release
		return writeOneSeries(w)
	})
	statuses := make(chan int)
	for range 2 {
		go func() { statuses <- ask(t, "GET", server.URL+"/metrics", nil).status }()
		<-entered
	}

	if got := ask(t, "GET", server.URL+"/metrics", nil); got.status != 503 || !strings.Contains(got.body, "--web.max-requests") {
		t.Errorf("got %d %q, want 503 and the flag", got.status, got.body)
	}
	for _, path := range []string{"/healthz", "/status", "/"} {
		if got := ask(t, "GET", server.URL+path, nil); got.status != 200 {
			t.Errorf("%s: got %d from a server that is busy with scrapes", path, got.status)
		}
	}

	close(release)
	if first, second := <-statuses, <-statuses; first != 200 || second != 200 {
		t.Errorf("the admitted requests got %d and %d", first, second)
	}
	if got := ask(t, "GET", server.URL+"/metrics", nil); !strings.Contains(got.body, refused(tooManyRequests, 1)) {
		t.Errorf("the refusals were not counted: %s", got.body)
	}
}

func TestClientThatNeverReadsIsEvicted(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			var scrapes atomic.Int32
			cutOff := make(chan struct{})
			server := newTestServer(t, Config{TelemetryPath: "/metrics", MaxRequests: 1}, func(w io.Writer) error {
				if scrapes.Add(1) > 1 {
					return writeOneSeries(w)
				}
				defer close(cutOff)
				for {
					if _, err := w.Write(make([]byte, 32<<10)); err != nil {
						return err
					}
				}
			})
			server.EnableHTTP2 = protocol == "HTTP/2.0"
			server.StartTLS()
			transport, _ := server.Client().Transport.(*http.Transport)
			transport.DisableCompression = true

			unread, err := (&http.Client{Transport: transport.Clone()}).Get(server.URL + "/metrics")
			if err != nil || unread.Proto != protocol {
				t.Fatalf("got %v, %v", unread, err)
			}
			defer unread.Body.Close()
			var body []byte
			eventually(t, "a scrape served", func() bool {
				response, err := server.Client().Get(server.URL + "/metrics")
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				body, err = io.ReadAll(response.Body)
				return err == nil && response.StatusCode == http.StatusOK
			})
			<-cutOff
			if !strings.Contains(string(body), refused(slowClient, 1)) {
				t.Errorf("the eviction was not counted: %s", body)
			}
		})
	}
}

func TestIdleConnectionsAreEvicted(t *testing.T) {
	const limit = 3
	server := newTestServer(t, Config{TelemetryPath: "/metrics"}, writeOneSeries)
	server.Config.ConnState = newConnections(limit, newRefusals(silent)).track
	server.Config.ReadTimeout = 0 // So that only an eviction closes a connection.
	server.Start()
	var connections []net.Conn
	for range limit {
		connection, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		connections = append(connections, connection)
	}

	if got := ask(t, "GET", server.URL+"/metrics", nil); got.status != 200 {
		t.Errorf("got %d", got.status)
	}
	_ = connections[0].SetDeadline(time.Now().Add(testTimeout))
	if _, err := connections[0].Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the oldest connection was not closed: %v", err)
	}
	fmt.Fprint(connections[1], "GET /healthz HTTP/1.0\r\n\r\n")
	if reply, err := io.ReadAll(connections[1]); err != nil || !strings.HasSuffix(string(reply), "ok") {
		t.Errorf("the next oldest got %q, %v", reply, err)
	}
}

func TestOnlyAScrapeKeepsItsConnection(t *testing.T) {
	connections := newConnections(2, newRefusals(silent))
	scraper, reader, newcomer := new(net.TCPConn), new(net.TCPConn), new(net.TCPConn)
	for _, connection := range []net.Conn{scraper, reader} {
		connections.update(connection, http.StateNew)
		connections.update(connection, http.StateActive)
	}
	connections.countScrapes(scraper, +1)
	if closed := connections.update(newcomer, http.StateNew); closed != reader {
		t.Error("a request for another route did not give way")
	}
	if closed := connections.update(new(net.TCPConn), http.StateNew); closed != newcomer {
		t.Error("a scrape gave way")
	}
}

func TestHugeHeaderIsRefused(t *testing.T) {
	server := startServer(t, Config{TelemetryPath: "/metrics"}, writeOneSeries)
	got := ask(t, "GET", server.URL+"/metrics", http.Header{"Cookie": {strings.Repeat("x", 2*maxHeaderBytes)}})
	if got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("got %d", got.status)
	}
}
