// Package containerd follows the containers of one containerd, in all its namespaces.
package containerd

import (
	"context"

	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/follow"
)

// New returns a source for the containerd at socket.
func New(socket follow.Socket, options follow.Options) node.Source {
	// Entries outlive a connection: containerd keeps no count of starts, and no exit once
	// its task is deleted.
	entries := map[node.Key]*entry{}
	return follow.New(options.User, func(ctx context.Context, session *follow.Session) (follow.Connection, error) {
		conn, closeConn, err := cri.Dial(ctx, socket)
		return &connection{Session: session, Options: options, client: client{conn}, closeConn: closeConn, entries: entries}, err
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries.
type connection struct {
	*follow.Session
	follow.Options

	client    client
	closeConn func()
	entries   map[node.Key]*entry
	database  database // Only Changed uses it.
}

func (s *connection) Close() { s.closeConn() }

func (s *connection) Ping(ctx context.Context) error { return s.client.ping(ctx) }

func (s *connection) publish(e *entry) {
	if e.described {
		s.Put(e.container())
	}
}

func (s *connection) drop(key node.Key) {
	delete(s.entries, key)
	s.Remove(key)
}

// markStale has parts of an entry read again.
func (s *connection) markStale(e *entry, stale parts) {
	e.stale |= stale
	s.Containers.Mark(e.Key())
}

func (s *connection) MarkStale(key node.Key) {
	s.markStale(s.entry(key), partRecord|partTask|partCRI)
}

func (s *connection) Forget(key node.Key) { s.drop(key) }

// entry returns a container's entry, which it makes if need be.
func (s *connection) entry(key node.Key) *entry {
	if s.entries[key] == nil {
		s.entries[key] = &entry{record: record{namespace: key.Namespace, id: key.ID}}
	}
	return s.entries[key]
}
