// Package containerd follows the containers of one containerd, in all its namespaces.
//
// Events are applied the moment they arrive, from memory alone. Each also marks what it
// made stale, which is then read again in the background: so events make the records
// prompt, and reads make them right, whatever the order of the events.
package containerd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"container_exporter/internal/refresh"
	"container_exporter/internal/sockets"
	"container_exporter/inventory"
)

// Config says what to keep of containerd's containers.
type Config struct {
	// Namespaces lists the namespaces to follow. If it is empty, all are.
	Namespaces []string
	Env        inventory.EnvPrefixes
	Logger     *slog.Logger
}

// Source is an [inventory.Source] and an [inventory.Pinger].
type Source struct {
	socket sockets.Socket
	config Config
	client atomic.Pointer[client]
	// entries outlive a connection: containerd keeps no count of starts, and no exit
	// once its task is deleted.
	entries map[inventory.Key]*entry
}

// New returns a source for the containerd at socket. It does not connect yet.
func New(socket sockets.Socket, config Config) *Source {
	return &Source{socket: socket, config: config, entries: map[inventory.Key]*entry{}}
}

// session is the state of one connection.
type session struct {
	Config
	client     *client
	containers *refresh.Queue[inventory.Key]
	images     *refresh.Queue[imageName]

	// mu guards what follows, and every entry. It is never held during a call.
	mu        sync.Mutex
	entries   map[inventory.Key]*entry
	publisher *refresh.Publisher
	// overtaken holds, while a listing is on its way, the containers that events have
	// touched since: the listing's word on them may be old.
	overtaken map[inventory.Key]bool
}

// Follow implements [inventory.Source].
func (s *Source) Follow(ctx context.Context, sink inventory.Sink) error {
	client, err := connect(ctx, s.socket)
	if err != nil {
		return err
	}
	defer client.close()
	s.client.Store(client)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session := &session{
		Config:    s.config,
		client:    client,
		entries:   s.entries,
		publisher: refresh.NewPublisher(sink),
		overtaken: map[inventory.Key]bool{},
	}
	session.containers = refresh.New(ctx, session.refreshContainer)
	session.images = refresh.New(ctx, session.refreshImage)
	defer session.images.Close()
	defer session.containers.Close()

	events, err := client.subscribe(ctx)
	if err != nil {
		return err
	}
	var following sync.WaitGroup
	following.Go(func() { stop(session.followEvents(events)) })
	if err := session.list(ctx); err != nil {
		stop(err)
	}
	following.Wait()
	return context.Cause(ctx)
}

// Ping implements [inventory.Pinger].
func (s *Source) Ping(ctx context.Context) error {
	client := s.client.Load()
	if client == nil {
		return errors.New("not connected yet")
	}
	if err := client.ping(ctx); err != nil {
		return fmt.Errorf("asking for containerd's version: %w", err)
	}
	return nil
}

func (s *session) publish(e *entry) {
	if e.described {
		s.publisher.Put(e.container())
	}
}

func (s *session) drop(key inventory.Key) {
	delete(s.entries, key)
	s.publisher.Remove(key)
}

// markStale has parts of an entry read again.
func (s *session) markStale(e *entry, stale parts) {
	e.stale |= stale
	s.containers.Mark(e.Key())
}
