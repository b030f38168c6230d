package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
)

const maxConnections = 512

// connectionLimit leaves most of a low limit on open files to the reading of cgroups.
func connectionLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxConnections
	}
	return int(min(maxConnections, files.Cur/4))
}

// connections bounds the open connections, each of which costs a file and a goroutine. Past
// the limit it closes the one that has gone longest without a scrape, so that clients which
// say nothing, or keep other routes busy, cannot keep a scraper out.
type connections struct {
	limit    int
	refusals *refusals

	mu sync.Mutex
	// open is in the order of each one's last scrape, or else its opening.
	open    []net.Conn
	scrapes map[net.Conn]int // in flight
}

func newConnections(limit int, refusals *refusals) *connections {
	return &connections{limit: limit, refusals: refusals, scrapes: map[net.Conn]int{}}
}

// track is the server's ConnState hook.
func (c *connections) track(connection net.Conn, state http.ConnState) {
	if surplus := c.update(connection, state); surplus != nil {
		c.refusals.count(tooManyConnections)
		drop(surplus)
	}
}

func (c *connections) update(connection net.Conn, state http.ConnState) (surplus net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateClosed {
		c.remove(connection)
	}
	if state != http.StateNew {
		return nil
	}
	if c.open = append(c.open, connection); len(c.open) > c.limit {
		// At worst it is the new one.
		surplus = c.open[slices.IndexFunc(c.open, func(other net.Conn) bool { return c.scrapes[other] == 0 })]
		c.remove(surplus)
	}
	return surplus
}

func (c *connections) remove(connection net.Conn) (wasOpen bool) {
	i := slices.Index(c.open, connection)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	return i >= 0
}

// protect keeps a request's connection from being closed to make room while scrape runs.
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
	if c.scrapes[connection] += change; c.scrapes[connection] == 0 {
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

// drop closes a connection without a word to its client, which may not be listening,
// and frees what the kernel still holds for it.
func drop(connection net.Conn) {
	if secure, ok := connection.(*tls.Conn); ok {
		connection = secure.NetConn()
	}
	if tcp, ok := connection.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = connection.Close()
}
