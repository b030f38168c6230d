package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/status"
)

// largeNode numbers its readings and reports, each of which takes largeWrites writes to send.
type largeNode struct {
	taken, alive, mostAlive atomic.Int32
}

const largeWrites = 100

var padding = strings.Repeat("#", 64<<10)

func (n *largeNode) Snapshot() (func(io.Writer) error, func()) {
	number := n.taken.Add(1)
	n.mostAlive.Store(max(n.mostAlive.Load(), n.alive.Add(1)))
	writeText := func(w io.Writer) error {
		for range largeWrites {
			if _, err := fmt.Fprintf(w, "%s snapshot %d.\n", padding, number); err != nil {
				return err
			}
		}
		return nil
	}
	return writeText, func() { n.alive.Add(-1) }
}

func (n *largeNode) Report(context.Context) status.Node {
	container := status.Container{Name: fmt.Sprintf("%s snapshot %d.", padding, n.taken.Add(1))}
	var node status.Node
	for range largeWrites {
		node.Containers = append(node.Containers, container)
	}
	return node
}

// pacedClient is both the connection and the ResponseWriter of a client that takes pace to read each write.
type pacedClient struct {
	net.Conn
	*httptest.ResponseRecorder
	pace   time.Duration
	closed chan struct{}
	done   chan struct{}
}

const stopped = 24 * time.Hour

func (c *pacedClient) Write(p []byte) (int, error) {
	select {
	case <-time.After(c.pace):
		return c.ResponseRecorder.Write(p)
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *pacedClient) Close() error {
	close(c.closed)
	return nil
}

func (c *pacedClient) wasEvicted() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// expectWhole waits for the response, which must have all of one snapshot.
func (c *pacedClient) expectWhole(t *testing.T, snapshot int32) {
	t.Helper()
	<-c.done
	if got := strings.Count(c.Body.String(), fmt.Sprintf("snapshot %d.", snapshot)); got != largeWrites {
		t.Errorf("got %d of the %d parts of snapshot %d, with the status %d", got, largeWrites, snapshot, c.Code)
	}
}

// serveLargeNode returns a function that begins a request, and returns once that blocks.
func serveLargeNode(t *testing.T, node *largeNode) (begin func(target string, pace time.Duration) *pacedClient) {
	handler := newServer(Config{TelemetryPath: "/metrics"}, node, prometheus.NewRegistry(), newRefusals(silent), silent).Handler
	return func(target string, pace time.Duration) *pacedClient {
		client := &pacedClient{ResponseRecorder: httptest.NewRecorder(), pace: pace, closed: make(chan struct{}), done: make(chan struct{})}
		go func() {
			defer close(client.done)
			defer func() { _ = recover() }() // That is how a handler drops a connection.
			handler.ServeHTTP(client, httptest.NewRequestWithContext(withConnection(t.Context(), client), http.MethodGet, target, nil))
		}()
		t.Cleanup(func() {
			if !client.wasEvicted() {
				client.Close()
			}
			<-client.done
		})
		synctest.Wait()
		return client
	}
}

var snapshotLimits = map[string]int{"/metrics": maxReadings, "/status": maxReports, "/status?" + LiveQuery: maxReports}

func TestSlowClientsKeepFewSnapshots(t *testing.T) {
	for target, limit := range snapshotLimits {
		for _, c := range []struct {
			name              string
			pace, longestWait time.Duration
		}{
			{"stopped", stopped, 0},
			{"never stuck", stuckAfter * 9 / 10, slowAfter},
		} {
			t.Run(c.name+target, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					node := new(largeNode)
					begin := serveLargeNode(t, node)
					var clients []*pacedClient
					for range 24 {
						clients = append(clients, begin(target, c.pace))
						time.Sleep(slowAfter + 2*LiveInterval) // Each has a snapshot of its own.
					}
					left := 0
					for _, client := range clients {
						if !client.wasEvicted() {
							left++
						}
					}
					if left != limit || int(node.mostAlive.Load()) > limit {
						t.Errorf("%d clients are left, and %d readings were alive at once; the limit is %d", left, node.mostAlive.Load(), limit)
					}

					began := time.Now()
					begin(target, 0).expectWhole(t, 25)
					if waited := time.Since(began); waited > c.longestWait {
						t.Errorf("a healthy client waited %v", waited)
					}
				})
			})
		}
	}
}

func TestWaitingClientsShareTheNextSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begin := serveLargeNode(t, new(largeNode))
		began := time.Now()
		for range 24 {
			begin("/metrics", stopped)
		}
		begin("/metrics", 0).expectWhole(t, maxReadings+1)
		if waited := time.Since(began); waited != stuckAfter {
			t.Errorf("a healthy client waited %v", waited)
		}
	})
}

func TestClientOnASlowLinkOutlastsThoseThatStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pace = 100 * time.Millisecond
		begin := serveLargeNode(t, new(largeNode))
		healthy := begin("/metrics", pace)
		for range largeWrites {
			time.Sleep(pace)
			begin("/metrics", stopped)
		}
		healthy.expectWhole(t, 1)
	})
}

func TestClientThatKeepsUpIsNeverEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newLimiter(0, newRefusals(silent))
		pool := newSnapshots(1, func() (time.Time, func()) { return time.Now(), func() {} })
		connection := &pacedClient{closed: make(chan struct{})}
		first := &activeRequest{limiter: limiter, connection: connection}
		held, _ := pool.acquire(first)
		time.AfterFunc(time.Minute, func() { pool.release(held, first) }) // As on a busy CPU.

		next, err := pool.acquire(&activeRequest{limiter: limiter})
		if err != nil || connection.wasEvicted() || next.value.Sub(held.value) != time.Minute {
			t.Errorf("got the error %v; evicted: %v", err, connection.wasEvicted())
		}
	})
}

func TestPanicWhileTakingASnapshotBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		panics := make(chan bool)
		pool := newSnapshots(1, func() (int, func()) {
			if <-panics {
				panic("a bug")
			}
			return 0, func() {}
		})
		var clients sync.WaitGroup
		clients.Go(func() {
			defer func() { _ = recover() }()
			_, _ = pool.acquire(new(activeRequest))
		})
		synctest.Wait()
		clients.Go(func() {
			if _, err := pool.acquire(new(activeRequest)); !errors.Is(err, errNoSnapshot) {
				t.Errorf("the client that shared it got %v", err)
			}
		})
		synctest.Wait()
		panics <- true
		clients.Wait()
		close(panics)
		if _, err := pool.acquire(new(activeRequest)); err != nil {
			t.Errorf("the next client got %v", err)
		}
	})
}
