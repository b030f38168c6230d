// Package containerd follows the containers of one containerd, in all its namespaces.
package containerd

import (
	"context"

	"google.golang.org/grpc"

	"container_exporter/internal/monotonic"
	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/follow"
)

// New returns a source for the containerd at socket.
func New(socket follow.Socket, options follow.Options) follow.Source {
	newEntry := func() *entry {
		e := &entry{}
		e.CgroupRoot = options.User.UID.Slice()
		return e
	}
	var dialOptions []grpc.DialOption
	if options.User.UID != 0 {
		dialOptions = userDialOptions()
	}
	return follow.New(options.User, newEntry, func(ctx context.Context, session *follow.Session[*entry]) (follow.Connection, error) {
		conn, closeConn, err := cri.Dial(ctx, socket, dialOptions...)
		if err != nil {
			return nil, err
		}
		session.Lock()
		defer session.Unlock()
		for e := range session.Entries() {
			e.place = place{}
		}
		return &connection{Session: session, Options: options, address: socket.Address, client: client{conn: conn}, closeConn: closeConn}, nil
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries and the clock.
type connection struct {
	*follow.Session[*entry]
	follow.Options

	address string
	// hasStore is for the listings, of which one runs at a time.
	hasStore  bool
	client    client
	closeConn func()
	clock     monotonic.Clock
	database  database // Only Changed uses it.
}

func (s *connection) Close() { s.closeConn() }

func (s *connection) Ping(ctx context.Context) error { return s.client.ping(ctx) }

func (s *connection) publish(e *entry) {
	if e.described {
		e.describe()
		s.Publish(e)
	}
}

// publishNow is for what a task's event has told. An exit or an OOM kill does not even wait for
// the record, which may be gone before it can be read.
func (s *connection) publishNow(e *entry) {
	isUrgent := func(r *follow.Run) bool { return r.Exit != nil || !r.OOMAt.IsZero() }
	if e.described || e.announced && e.FindRun(isUrgent) != nil {
		e.describe()
		s.PublishNow(e)
	}
}

// markStale has parts of an entry read again.
func (s *connection) markStale(e *entry, stale parts) {
	e.stale |= stale
	if stale&partRecord != 0 {
		e.isRecordDue = true
	}
	s.Containers.Mark(e.Key())
}

func (s *connection) MarkStale(key node.Key) {
	if e := s.Add(key); e != nil {
		s.markStale(e, partRecord|partTask|partCRI)
	}
}
