// Package podman follows the containers of one user's Podman, or of root's.
//
// Podman has no daemon. A container is found by its cgroup, and described from its monitor
// process (conmon) and the plain files that its arguments name. Podman's socket, if it is on, adds
// what only Podman's database has. Each connection to it starts a service, so it is asked only
// after a change, or if it has failed to answer.
//
// Podman gives a run no id. The probe knows one by its process, an inspect by its process and its
// timestamps, and the log of events by its place from the end. Timestamps are only tested for equality.
package podman

import (
	"context"
	"slices"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// probeTimeout is how long a listing waits while no probe ends: a user's files may hang.
const probeTimeout = time.Second

// Owns tells whether a cgroup is named as Podman names its containers'.
func Owns(c follow.Cgroup) bool { return c.Prefix == "libpod" || c.Prefix == "libpod-payload" }

// New returns a source for options.User's containers. The socket need not exist.
func New(socket follow.Socket, options follow.Options) follow.Source {
	newEntry := func() *entry { return &entry{} }
	return follow.New(options.User, newEntry, func(_ context.Context, session *follow.Session[*entry]) (follow.Connection, error) {
		api := follow.NewREST(socket, options, false)
		api.Prefix = "/v4.0.0/libpod"
		return &connection{
			Session:  session,
			Options:  options,
			socket:   socket,
			api:      api,
			files:    newFiles(options),
			podNames: map[string]string{},
		}, nil
	})
}

// connection is a [follow.Connection]. Its queue of containers asks the socket, and probes reads the
// kernel and the files, so that those never wait for it.
type connection struct {
	*follow.Session[*entry]
	follow.Options
	socket follow.Socket
	api    *follow.REST
	files  *files
	probes *follow.Queue[node.Key]

	// The session's lock guards the rest.
	podNames map[string]string
	// listedStores is the state of the stores when the socket was last listed.
	listedStores storesState
}

// Close leaves the entries ready for another connection, whose watcher tells of the cgroups anew.
func (s *connection) Close() {
	s.probes.Close()
	var watched []*foundRun
	s.Lock()
	for e := range s.Entries() {
		e.cgroup = ""
		if found := e.watched(); found != nil {
			watched = append(watched, found)
		}
	}
	s.Unlock()
	for _, found := range watched {
		found.stopWatching()
	}
}

func (s *connection) Ping(context.Context) error { return nil }

func (s *connection) Subscribe(ctx context.Context) (receive func() error, err error) {
	s.probes = follow.NewQueue(ctx, s.probe)
	unsubscribe := func() {}
	if s.Watcher != nil {
		unsubscribe = s.Watcher.Subscribe(s.cgroupChanged)
	}
	return func() error {
		<-ctx.Done()
		unsubscribe()
		return ctx.Err()
	}, nil
}

func (s *connection) cgroupChanged(c follow.Cgroup, exists bool) {
	if c.Owner != s.User.UID || !Owns(c) {
		return
	}
	s.Lock()
	defer s.Unlock()
	e := s.Add(keyOf(c.ID))
	switch {
	case e == nil:
		return
	case exists:
		e.cgroup = c.Path
		e.lastCgroup = c.Path
		e.cgroupAt = time.Now()
		e.cgroupsMade++
	case e.cgroup == c.Path:
		e.cgroup = ""
	}
	e.IsStarting = e.isInKernel()
	s.probes.Mark(e.Key())
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	changed, _ := s.Changed(ctx)
	return func() {
		for _, key := range changed {
			s.Containers.Defer(key)
		}
	}, nil
}

// Changed reads every container's files again, which settles the node's doubts and drops those that
// were removed. It lists the socket only if a store has changed.
func (s *connection) Changed(ctx context.Context) (changed []node.Key, err error) {
	stores := s.probeAll()
	s.reportOtherStore()
	if !s.hasSocket() {
		return nil, nil
	}
	state := s.files.stateOf(stores)
	s.Lock()
	isListed := state == s.listedStores
	s.Unlock()
	if !isListed {
		s.listSocket(ctx, state)
	}

	s.Lock()
	defer s.Unlock()
	for e := range s.Entries() {
		e.isStale = e.isStale || e.hasOpenQuestion()
		if e.isStale {
			changed = append(changed, e.Key())
		}
	}
	return changed, nil
}

// probeAll returns the stores that may have containers.
func (s *connection) probeAll() (stores []string) {
	stores = s.files.defaultStores()
	s.Lock()
	for e := range s.Entries() {
		s.probes.Mark(e.Key())
		stores = append(stores, e.stores...)
	}
	s.Unlock()
	s.probes.Settle(probeTimeout)
	slices.Sort(stores)
	return slices.Compact(stores)
}

// hasOpenQuestion tells whether each listing must ask the socket about it.
func (e *entry) hasOpenQuestion() bool {
	switch {
	case !e.unansweredSince.IsZero(), e.unchecked != nil:
		return true
	case e.watched() != nil:
		return !e.isInspected
	}
	return e.LiveRun() != nil // A container without a cgroup gives no sign of its end.
}

// MarkStale asks the socket only about a container that Changed found, so that its service can exit.
func (s *connection) MarkStale(key node.Key) {
	if e := s.Lookup(key); e != nil && e.isStale {
		s.Containers.Mark(key)
	}
}

// ReadImage is never needed: a probe reads the store's list of images.
func (s *connection) ReadImage(context.Context, follow.Image) bool { return true }
