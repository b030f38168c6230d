// Package follow holds the loop that every runtime's source runs: connect, subscribe to
// events, list, and then keep the listing current. The inventory retries it when it fails.
//
// An event is applied at once, from memory. It also marks what it made stale, which is read
// again in the background, so the records come right whatever the order of the events.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/inventory"
)

// How long a source waits for its runtime.
const (
	// CallTimeout is for one call, and ListTimeout for the list of all containers.
	CallTimeout = 5 * time.Second
	ListTimeout = 30 * time.Second
	// LateEvents is how long the last events of a removed container are waited for.
	LateEvents = time.Second
	// LateOOM is how long after an exit the event of the OOM kill that caused it may come.
	LateOOM = 5 * time.Second
	// detailsTimeout is how long a listing waits while no container's details arrive.
	detailsTimeout = time.Second
)

// Options says what to keep of a runtime's containers.
type Options struct {
	// Namespaces lists those to follow. If it is empty, all are.
	Namespaces []string
	Env        inventory.EnvPrefixes
	Logger     *slog.Logger
}

// Image is an image's name within its namespace.
type Image struct{ Namespace, Name string }

// Connection is what differs between runtimes. Its methods run concurrently, and without the
// [Session]'s lock.
type Connection interface {
	// Subscribe opens the stream of events. receive applies them until it fails.
	Subscribe(ctx context.Context) (receive func() error, err error)
	// List gets all containers. apply publishes them, and is called with the session's lock.
	List(ctx context.Context) (apply func(), err error)
	// ReadContainer and ReadImage read what was marked as stale. False has them called again.
	ReadContainer(ctx context.Context, key inventory.Key) (done bool)
	ReadImage(ctx context.Context, image Image) (done bool)
	Ping(ctx context.Context) error
	Close()
}

// Connector connects to a runtime. Its ctx ends after [CallTimeout].
type Connector func(ctx context.Context, session *Session) (Connection, error)

// New returns a source that is also an [inventory.Pinger]. It does not connect yet.
func New(connect Connector) inventory.Source { return &source{connect: connect} }

type source struct {
	connect Connector
	current atomic.Pointer[Connection]
}

func (s *source) Follow(ctx context.Context, sink inventory.Sink) error {
	session := newSession(sink)
	defer session.close()
	connecting, cancel := context.WithTimeout(ctx, CallTimeout)
	connection, err := s.connect(connecting, session)
	if cancel(); err != nil {
		return err
	}
	defer connection.Close()
	s.current.Store(&connection)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session.Containers, session.Images = NewQueue(ctx, connection.ReadContainer), NewQueue(ctx, connection.ReadImage)
	defer session.Images.Close()
	defer session.Containers.Close()

	// The stream can have no deadline, but its opening must.
	opening := time.AfterFunc(CallTimeout, func() { stop(context.DeadlineExceeded) })
	receive, err := connection.Subscribe(ctx)
	if opening.Stop(); err != nil {
		return fmt.Errorf("subscribing to events: %w", cmp.Or(context.Cause(ctx), err))
	}
	var receiving sync.WaitGroup
	receiving.Go(func() { stop(fmt.Errorf("the stream of events ended: %w", receive())) })
	if apply, err := connection.List(ctx); err != nil {
		stop(err)
	} else {
		session.finishListing(ctx, apply)
	}
	receiving.Wait()
	return context.Cause(ctx)
}

func (s *source) Ping(ctx context.Context) error {
	connection := s.current.Load()
	if connection == nil {
		return errors.New("not connected yet")
	}
	if err := (*connection).Ping(ctx); err != nil {
		return fmt.Errorf("pinging: %w", err)
	}
	return nil
}
