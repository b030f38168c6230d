package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// connections limits the open connections, each of which costs a descriptor and a goroutine. Over
// the limit it closes the one that has gone longest without a scrape, so that idle clients, or
// clients of other routes, cannot lock out a scraper.
type connections struct {
	limit    int
	refusals *refusals

	mu sync.Mutex
	// open is sorted by the time of the last scrape, or of connecting if there was none.
	open    []net.Conn
	scrapes map[net.Conn]int // in flight
}

func newConnections(limit int, refusals *refusals) *connections {
	return &connections{limit: limit, refusals: refusals, scrapes: map[net.Conn]int{}}
}

// track is the server's ConnState hook.
func (c *connections) track(connection net.Conn, state http.ConnState) {
	if evicted := c.update(connection, state); evicted != nil {
		c.refusals.count(tooManyConnections)
		drop(evicted)
	}
}

func (c *connections) update(connection net.Conn, state http.ConnState) (evicted net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		c.remove(connection)
	}
	if state != http.StateNew {
		return nil
	}
	c.open = append(c.open, connection)
	if len(c.open) > c.limit {
		// There is always a match: the new connection has no scrape yet.
		evicted = c.open[slices.IndexFunc(c.open, func(other net.Conn) bool { return c.scrapes[other] == 0 })]
		c.remove(evicted)
	}
	return evicted
}

func (c *connections) remove(connection net.Conn) (wasOpen bool) {
	i := slices.Index(c.open, connection)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	return i >= 0
}

// protect exempts a request's connection from eviction while scrape runs.
func (c *connections) protect(scrape responder) responder {
	return func(w http.ResponseWriter, req *http.Request) error {
		c.countScrapes(connectionOf(req), +1)
		defer c.countScrapes(connectionOf(req), -1)
		return scrape(w, req)
	}
}

func (c *connections) countScrapes(connection net.Conn, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scrapes[connection] += change
	if c.scrapes[connection] == 0 {
		delete(c.scrapes, connection)
	}
	if c.remove(connection) {
		c.open = append(c.open, connection)
	}
}

type connectionKey struct{}

func withConnection(ctx context.Context, connection net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, connection)
}

func connectionOf(req *http.Request) net.Conn {
	connection, _ := req.Context().Value(connectionKey{}).(net.Conn)
	return connection
}

// drop resets a connection. A graceful close could block on a client that is not reading, and would
// leave unsent data in the kernel.
func drop(connection net.Conn) {
	if secure, ok := connection.(*tls.Conn); ok {
		connection = secure.NetConn()
	}
	if tcp, ok := connection.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = connection.Close()
}
