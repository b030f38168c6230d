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
func New(socket follow.Socket, options follow.Options) node.Source {
	return follow.New(options.User, func(ctx context.Context, session *follow.Session) (follow.Connection, error) {
		conn, closeConn, err := Dial(ctx, socket)
		if err != nil {
			return nil, err
		}
		return &connection{
			Session: session, Options: options, runtime: socket.Runtime, closeConn: closeConn, entries: map[string]*entry{},
			containers: runtimeapi.NewRuntimeServiceClient(conn), images: runtimeapi.NewImageServiceClient(conn),
		}, nil
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries, which are by id.
type connection struct {
	*follow.Session
	follow.Options
	runtime    node.Runtime
	containers runtimeapi.RuntimeServiceClient
	images     runtimeapi.ImageServiceClient
	closeConn  func()
	entries    map[string]*entry
}

// entry is a container or a sandbox. Until it has a name, only its id is known.
type entry struct {
	node.Container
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
		<-ctx.Done()
		return ctx.Err()
	}, nil
}

func (s *connection) cgroupChanged(c follow.Cgroup, exists bool) {
	if c.Owner != 0 || !strings.Contains(c.Path, "kubepods") {
		return
	}
	s.Lock()
	defer s.Unlock()
	if exists || s.entries[c.ID] != nil {
		e := s.entry(c.ID)
		e.cgroupAt, e.cgroupGone = time.Now(), !exists
		s.Containers.Mark(e.Key())
	}
}

func (s *connection) entry(id string) *entry {
	if s.entries[id] == nil {
		s.entries[id] = &entry{Container: node.Container{Runtime: s.runtime, ID: id}}
	}
	return s.entries[id]
}

func (s *connection) MarkStale(key node.Key) {
	if s.entries[key.ID] != nil {
		s.Containers.Mark(key)
	}
}

func (s *connection) Forget(key node.Key) {
	delete(s.entries, key.ID)
	s.Remove(key)
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	all, err := s.listFollowed(ctx)
	return func() {
		for _, key := range s.compare(all) {
			s.Containers.Mark(key)
		}
	}, err
}

func (s *connection) Changed(ctx context.Context) ([]node.Key, error) {
	all, err := s.listFollowed(ctx)
	if err != nil {
		return nil, err
	}
	s.Lock()
	defer s.Unlock()
	return s.compare(all), nil
}

// compare returns the entries that differ from a listing, the running ones first.
func (s *connection) compare(all map[string]listed) []node.Key {
	var running, others []node.Key
	for id, l := range all {
		e := s.entry(id)
		switch e.kind = l.kind; {
		case e.Name != "" && e.State == l.state:
		case l.state == node.Running:
			running = append(running, e.Key())
		default:
			others = append(others, e.Key())
		}
	}
	for id, e := range s.entries {
		if _, ok := all[id]; !ok {
			others = append(others, e.Key())
		}
	}
	return slices.Concat(running, others)
}
