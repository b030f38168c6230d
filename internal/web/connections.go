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

// connections bounds the open connections, each of which costs a file and a goroutine.
// Past the limit it closes the one that has gone longest without a request, so that
// clients which connect and say nothing cannot keep a scraper out.
type connections struct {
	limit    int
	refusals *refusals

	mu    sync.Mutex
	open  int
	quiet []net.Conn // those with no request in progress, the oldest first
}

func newConnections(limit int, refusals *refusals) *connections {
	return &connections{limit: limit, refusals: refusals}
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
	c.quiet = slices.DeleteFunc(c.quiet, func(other net.Conn) bool { return other == connection })
	switch state {
	case http.StateNew:
		c.open++
		c.quiet = append(c.quiet, connection)
	case http.StateIdle:
		c.quiet = append(c.quiet, connection)
	case http.StateClosed, http.StateHijacked:
		c.open--
	case http.StateActive:
	}
	if state == http.StateNew && c.open > c.limit {
		surplus = c.quiet[0]
		c.quiet = slices.Delete(c.quiet, 0, 1)
	}
	return surplus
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
