// Package follow holds the loop that every runtime's source runs: connect, subscribe to
// events, list, and then keep the listing current. The inventory retries it when it fails.
//
// An event is applied at once, from memory. It also marks what it made stale, which is read
// again in the background, so the records come right whatever the order of the events. A later
// listing marks what differs from it, so they also come right if events are lost.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// How long a source waits for its runtime.
const (
	// CallTimeout is for one call, and ListTimeout for the list of all containers.
	CallTimeout = 10 * time.Second
	ListTimeout = 30 * time.Second
	// LateEvents is how long the last events of a removed container are waited for.
	LateEvents = time.Second
	// LateOOM is how long after an exit the event of the OOM kill that caused it may come.
	LateOOM = 5 * time.Second
	// detailsTimeout is how long a listing is held back while no container's details arrive.
	detailsTimeout = time.Second
	// stallTimeout is how long it then counts as incomplete.
	stallTimeout = CallTimeout + time.Second
)

// Options says what to keep of a runtime's containers.
type Options struct {
	// Namespaces lists those to follow. If it is empty, all are.
	Namespaces []string
	Env        node.EnvPrefixes
	Logger     *slog.Logger
	Paths      host.Paths
	// User is the owner of a rootless runtime, whose every answer and file is untrusted.
	User host.User
	// Watcher is nil if there is no cgroup tree, or no runtime that needs one.
	Watcher *Watcher
}

// Image is an image's name within its namespace.
type Image struct{ Namespace, Name string }

// Connection is what differs between runtimes. Its methods run concurrently, and without the
// [Session]'s lock.
type Connection interface {
	// Subscribe opens the stream of events. receive applies them until it fails.
	Subscribe(ctx context.Context) (receive func() error, err error)
	// List gets the containers, through a [Selection]. apply publishes them, and is called with the session's lock.
	List(ctx context.Context) (apply func(), err error)
	// Changed makes a cheap listing, and returns the containers whose records differ from it.
	Changed(ctx context.Context) ([]node.Key, error)
	// MarkStale has all of a container read again. It is called with the session's lock.
	MarkStale(key node.Key)
	// Forget drops a stopped container, until an event or a listing brings it back. It is called
	// with the session's lock.
	Forget(key node.Key)
	// ReadContainer and ReadImage read what was marked as stale. False has them called again.
	ReadContainer(ctx context.Context, key node.Key) (done bool)
	ReadImage(ctx context.Context, image Image) (done bool)
	Ping(ctx context.Context) error
	Close()
}

// Connector connects to a runtime.
type Connector func(ctx context.Context, session *Session) (Connection, error)

// New returns a source that is also an [node.Pinger] and an [node.Reconciler]. It does
// not connect yet.
func New(user host.User, connect Connector) node.Source {
	return &source{user: user, connect: connect}
}

type source struct {
	user    host.User
	connect Connector
	current atomic.Pointer[connected]
}

type connected struct {
	Connection
	session *Session
	// ended ends with the connection, which is closed once it gets the lock of reconciling.
	ended       context.Context //nolint:containedctx // It ends calls that another goroutine makes.
	reconciling sync.Mutex
	// subscribed is true once Subscribe has set up what the other methods use.
	subscribed atomic.Bool
}

var errNotConnected = errors.New("not connected yet")

func (s *source) User() (name, cgroupRoot string) { return s.user.Name, s.user.UID.Slice() }

func (s *source) Follow(ctx context.Context, sink node.Sink) error {
	session := newSession(sink, s.user)
	defer session.close()
	connection, err := s.connect(ctx, session)
	if err != nil {
		if last := s.current.Load(); last != nil && s.user.UID != 0 && errors.Is(err, fs.ErrNotExist) {
			last.session.withdrawAll() // A user's containers end with their runtime.
		}
		return err
	}
	defer connection.Close()
	if last := s.current.Load(); last != nil {
		last.session.Lock()
		session.earlierStops = last.session.stopTimes()
		last.session.Unlock()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session.Containers, session.Images = NewQueue(ctx, connection.ReadContainer), NewQueue(ctx, connection.ReadImage)
	defer session.Images.Close()
	defer session.Containers.Close()
	current := &connected{Connection: connection, session: session, ended: ctx}
	s.current.Store(current)
	defer func() {
		stop(nil)
		current.reconciling.Lock()
		defer current.reconciling.Unlock()
	}()

	// The stream can have no deadline, but its opening must. That may take two calls.
	opening := time.AfterFunc(2*CallTimeout, func() { stop(context.DeadlineExceeded) })
	receive, err := connection.Subscribe(ctx)
	if opening.Stop(); err != nil {
		return fmt.Errorf("subscribing to events: %w", cmp.Or(context.Cause(ctx), err))
	}
	current.subscribed.Store(true)
	var running sync.WaitGroup
	running.Go(func() { stop(fmt.Errorf("the stream of events ended: %w", receive())) })
	running.Go(func() { session.keepTrimming(ctx, connection.Forget) })
	if apply, err := connection.List(ctx); err != nil {
		stop(err)
	} else {
		session.finishListing(ctx, apply)
	}
	running.Wait()
	return context.Cause(ctx)
}

func (s *source) Reconcile(ctx context.Context, doubted []node.Key) error {
	c := s.current.Load()
	if c == nil || !c.subscribed.Load() {
		return errNotConnected
	}
	c.reconciling.Lock()
	defer c.reconciling.Unlock()
	if c.ended.Err() != nil {
		return context.Cause(c.ended)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ended, cancel)()
	changed, err := c.Changed(ctx)
	if err != nil {
		return cmp.Or(context.Cause(c.ended), err)
	}
	c.session.Lock()
	for _, key := range doubted {
		if s.user.UID != 0 {
			key.Namespace = ""
		}
		c.MarkStale(key)
	}
	for _, key := range slices.Concat(changed, c.session.nextSample()) {
		c.MarkStale(key)
	}
	c.session.Unlock()
	c.session.Containers.Settle(stallTimeout)
	c.session.flush()
	return nil
}

func (s *source) Ping(ctx context.Context) error {
	connection := s.current.Load()
	if connection == nil {
		return errNotConnected
	}
	if err := connection.Ping(ctx); err != nil {
		return fmt.Errorf("pinging: %w", err)
	}
	return nil
}
