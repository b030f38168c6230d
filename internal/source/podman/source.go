// Package podman follows the containers of one user's Podman, or of root's.
//
// Podman has no daemon. A container is found by its cgroup, and described from its monitor
// process (conmon) and the plain files that its arguments name. Podman's socket, if it is on, adds
// what only Podman's database has. Each connection to it starts a service, so it is asked only
// after a change.
package podman

import (
	"context"
	"slices"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/oci"
)

// Owns tells whether a cgroup is named as Podman names its containers'.
func Owns(c follow.Cgroup) bool { return c.Prefix == "libpod" || c.Prefix == "libpod-payload" }

// New returns a source for options.User's containers. The socket need not exist.
func New(socket follow.Socket, options follow.Options) node.Source {
	return follow.New(options.User, func(_ context.Context, session *follow.Session) (follow.Connection, error) {
		api := follow.NewREST(socket, options, false)
		api.Prefix = "/v4.0.0/libpod"
		return &connection{
			Session: session, Options: options, socket: socket, api: api, files: newFiles(options),
			entries: map[string]*entry{}, units: map[string]*unit{}, podNames: map[string]string{},
		}, nil
	})
}

// connection is a [follow.Connection]. The session's lock guards the maps. Its queue of containers
// asks the socket, and probes reads the kernel and the files, so that those never wait for it.
type connection struct {
	*follow.Session
	follow.Options
	socket follow.Socket
	api    *follow.REST
	files  *files
	probes *follow.Queue[string]

	entries  map[string]*entry
	units    map[string]*unit
	podNames map[string]string
	// listedStores is the state of the stores when the socket was last listed.
	listedStores storesState
}

// entry is all that is known of one container. Its maps, slices and Exit are shared with the
// sink, so they are replaced and never changed.
type entry struct {
	node.Container
	// cgroup is the one that it has now, and cgroupAt is when that came.
	cgroup   string
	cgroupAt time.Time
	// run is nil unless its main process was found, and has not ended.
	run *run
	// stores lists the directories that may have its record.
	stores []string
	// specAt is when the spec was written of the last run that was missed.
	specAt time.Time
	// unasked is true while the socket is yet to describe its latest run. Its series would lack
	// their labels until then.
	unasked bool
	// inspected is true once the socket has described it, and exitChecked once it has told of Exit.
	inspected, exitChecked bool
	// gone is true if its store no longer has it, and stale if the socket is to be asked about it.
	gone, stale bool
}

// unit counts the runs of a Quadlet, each of which is a new container.
type unit struct {
	runs   int
	lastAt time.Time
}

func (s *connection) Close() {
	s.probes.Close()
	for _, e := range s.entries {
		e.run.stopWatching()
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
	switch e := s.entry(c.ID); {
	case e == nil:
		return
	case exists:
		e.cgroup, e.cgroupAt = c.Path, time.Now()
	case e.cgroup == c.Path:
		e.cgroup = ""
	}
	s.probes.Mark(c.ID)
}

// entry returns a container's entry, which it makes if need be. It returns nil for a user's that is one too many.
func (s *connection) entry(id string) *entry {
	if s.entries[id] == nil {
		if s.User.UID != 0 && len(s.entries) >= follow.MaxUserContainers {
			s.SetLimitation(follow.ErrTooMany)
			return nil
		}
		s.entries[id] = &entry{Container: node.Container{Runtime: node.Podman, ID: id}}
	}
	return s.entries[id]
}

// publish holds a run's record back until it has its labels. Its process is published at once,
// so that its end can be watched for.
func (s *connection) publish(e *entry) {
	c := e.Container
	switch {
	case c.Name == "":
	case !e.unasked:
		s.Put(c)
	case e.run != nil:
		if c.State = node.Unknown; c.Exit != nil {
			c.State = node.Exited
		}
		s.PutNow(c)
	}
}

func (s *connection) drop(e *entry) {
	delete(s.entries, e.ID)
	s.Remove(e.Key())
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	changed, _ := s.Changed(ctx)
	return func() {
		for _, key := range changed {
			s.Containers.Defer(key)
		}
	}, nil
}

// Changed reads every container's files again. It lists the socket only if a store has changed.
func (s *connection) Changed(ctx context.Context) (changed []node.Key, err error) {
	s.Lock()
	stores := s.files.defaultStores()
	for id, e := range s.entries {
		s.probes.Mark(id)
		stores = append(stores, e.stores...)
	}
	s.Unlock()
	s.probes.Settle(time.Second)
	if !s.hasSocket() {
		return nil, nil
	}
	slices.Sort(stores)
	state := s.files.stateOf(slices.Compact(stores))

	s.Lock()
	isListed := state == s.listedStores
	for _, e := range s.entries {
		// A container without a cgroup gives no sign of its end.
		if e.run != nil && !e.inspected || e.run == nil && e.State == node.Running {
			e.stale = true
			changed = append(changed, e.Key())
		}
	}
	s.Unlock()
	if isListed {
		return changed, nil
	}
	return append(changed, s.listSocket(ctx, state)...), nil
}

// MarkStale asks the socket only about a container that Changed found, so that its service can exit.
func (s *connection) MarkStale(key node.Key) {
	if e := s.entries[key.ID]; e != nil && e.stale {
		s.Containers.Mark(key)
	}
}

// Forget keeps a container that has a cgroup: its process may be about to start.
func (s *connection) Forget(key node.Key) {
	if e := s.entries[key.ID]; e != nil && e.run == nil && e.cgroup == "" {
		s.drop(e)
	}
}

// ReadImage is never needed: a probe reads the store's list of images.
func (s *connection) ReadImage(context.Context, follow.Image) bool { return true }

func (e *entry) setSpec(settings *oci.Settings) {
	cgroups := e.Cgroups // The spec's may be a user's word, and the kernel's is known.
	settings.Apply(&e.Container)
	e.Cgroups, e.Env = cgroups, follow.LowerCased(e.Env)
}
