package cri

import (
	"context"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// New returns a source for the runtime at socket. CRI's events are off by default, so its events
// are the cgroups that come and go.
func New(socket follow.Socket, options follow.Options) follow.Source {
	newEntry := func() *entry { return &entry{} }
	return follow.New(options.User, newEntry, func(ctx context.Context, session *follow.Session[*entry]) (follow.Connection, error) {
		conn, closeConn, err := Dial(ctx, socket)
		if err != nil {
			return nil, err
		}
		return &connection{
			Session:    session,
			Options:    options,
			socket:     socket,
			runtime:    socket.Runtime,
			closeConn:  closeConn,
			containers: runtimeapi.NewRuntimeServiceClient(conn),
			images:     runtimeapi.NewImageServiceClient(conn),
		}, nil
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries.
type connection struct {
	*follow.Session[*entry]
	follow.Options
	socket     follow.Socket
	runtime    node.Runtime
	containers runtimeapi.RuntimeServiceClient
	images     runtimeapi.ImageServiceClient
	closeConn  func()
}

// entry is a container or a sandbox, either of which runs once. Until it has a name, only its id is known.
type entry struct {
	follow.Entry
	kind    kind
	imageID string
	// cgroupAt is when its cgroup last came or went. The runtime's record follows a little later.
	cgroupAt   time.Time
	cgroupGone bool
}

type kind uint8

const (
	unknownKind kind = iota
	containerKind
	sandboxKind
)

func (s *connection) Close() { s.closeConn() }

func (s *connection) Ping(ctx context.Context) error {
	_, err := s.containers.Version(ctx, &runtimeapi.VersionRequest{})
	return err
}

func (s *connection) Subscribe(ctx context.Context) (receive func() error, err error) {
	unsubscribe := func() {}
	if s.Watcher != nil {
		unsubscribe = s.Watcher.Subscribe(s.cgroupChanged)
	}
	return func() error {
		defer unsubscribe()
		s.findStore(ctx)
		<-ctx.Done()
		return ctx.Err()
	}, nil
}

func (s *connection) cgroupChanged(c follow.Cgroup, exists bool) {
	if c.ID == "" || c.Owner != 0 || !strings.Contains(c.Path, "kubepods") {
		return
	}
	s.Lock()
	defer s.Unlock()
	key := s.keyOf(c.ID)
	if !exists && s.Lookup(key) == nil {
		return
	}
	if e := s.Add(key); e != nil {
		e.cgroupAt = time.Now()
		e.cgroupGone = !exists
		s.Containers.Mark(key)
	}
}

func (s *connection) keyOf(id string) node.Key { return node.Key{Runtime: s.runtime, ID: id} }

func (s *connection) MarkStale(key node.Key) {
	if s.Lookup(key) != nil {
		s.Containers.Mark(key)
	}
}

// List has every container read, since a listing shows little of what changed while there was no connection.
func (s *connection) List(ctx context.Context) (apply func(), err error) {
	all, err := s.listFollowed(ctx)
	if err != nil {
		return nil, err
	}
	return func() {
		for _, key := range s.toRead(all, func(*entry, listed) bool { return true }) {
			s.Containers.Mark(key)
		}
	}, nil
}

func (s *connection) Changed(ctx context.Context) ([]node.Key, error) {
	all, err := s.listFollowed(ctx)
	if err != nil {
		return nil, err
	}
	s.Lock()
	defer s.Unlock()
	return s.toRead(all, func(e *entry, l listed) bool { return e.Name == "" || e.State != l.state }), nil
}

// toRead adds a listing's containers. It returns those that are stale, the running ones first, and
// then those that the listing lacks.
func (s *connection) toRead(all map[string]listed, isStale func(*entry, listed) bool) []node.Key {
	var running, others []node.Key
	for id, l := range all {
		e := s.Add(s.keyOf(id))
		if e == nil {
			continue
		}
		e.kind = l.kind
		switch {
		case !isStale(e, l):
		case l.state == node.Running:
			running = append(running, e.Key())
		default:
			others = append(others, e.Key())
		}
	}
	unlisted := s.Unlisted(func(key node.Key) bool {
		_, isListed := all[key.ID]
		return isListed
	})
	return slices.Concat(running, others, unlisted)
}
