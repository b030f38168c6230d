// Package docker follows the containers of one Docker daemon.
//
// Exits and OOM kills are applied the moment their events arrive, from memory alone.
// All else comes from inspecting a container in the background when an event names it.
package docker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"

	"container_exporter/internal/refresh"
	"container_exporter/internal/sockets"
	"container_exporter/inventory"
)

const (
	// inspectTimeout is long because an inspect waits for the container's lock, and goes
	// on waiting in the daemon when we give up: quick retries would pile up there.
	inspectTimeout = 2 * time.Minute
)

// Config says what to keep of Docker's containers.
type Config struct {
	Env    inventory.EnvPrefixes
	Logger *slog.Logger
}

// Source is an [inventory.Source] and an [inventory.Pinger].
type Source struct {
	socket sockets.Socket
	config Config
	client atomic.Pointer[client.Client]
	// entries, by id, outlive a connection: Docker forgets an exit at the next start.
	entries map[string]*entry
}

// New returns a source for the daemon at socket. It does not connect yet.
func New(socket sockets.Socket, config Config) *Source {
	return &Source{socket: socket, config: config, entries: map[string]*entry{}}
}

// session is the state of one connection.
type session struct {
	Config
	client *client.Client
	// systemd tells that the daemon uses systemd's cgroup driver.
	systemd bool
	// containers takes ids, and images the names that containers were made from.
	containers, images *refresh.Queue[string]

	// mu guards what follows, and every entry. It is never held during a call.
	mu        sync.Mutex
	entries   map[string]*entry
	publisher *refresh.Publisher
	// overtaken holds, while a listing is on its way, the containers that events have
	// touched since: the listing's word on them may be old.
	overtaken map[string]bool
}

// Follow implements [inventory.Source].
func (s *Source) Follow(ctx context.Context, sink inventory.Sink) error {
	session := &session{Config: s.config, entries: s.entries, publisher: refresh.NewPublisher(sink), overtaken: map[string]bool{}}
	var err error
	// The host is never dialled: it only makes the client's URLs.
	session.client, err = client.New(client.WithHost("unix://"+s.socket.Address),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) { return s.socket.Dial(ctx) }))
	if err != nil {
		return err
	}
	defer func() { _ = session.client.Close() }()
	if err := session.greet(ctx, s.socket); err != nil {
		return err
	}
	s.client.Store(session.client)
	for _, e := range s.entries {
		e.run = run{} // It may have started again unseen.
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	session.containers = refresh.New(ctx, session.refreshContainer)
	session.images = refresh.New(ctx, session.refreshImage)
	defer session.images.Close()
	defer session.containers.Close()

	// The stream can have no deadline, but its opening must.
	opening := time.AfterFunc(refresh.CallTimeout, func() { stop(fmt.Errorf("subscribing to events: %w", context.DeadlineExceeded)) })
	events := session.subscribe(ctx)
	opening.Stop()
	var following sync.WaitGroup
	following.Go(func() { stop(session.followEvents(events)) })
	if err := session.list(ctx); err != nil {
		stop(err)
	}
	following.Wait()
	return context.Cause(ctx)
}

// greet agrees on an API version, and learns the cgroup driver.
func (s *session) greet(ctx context.Context, socket sockets.Socket) error {
	ctx, cancel := context.WithTimeout(ctx, refresh.CallTimeout)
	defer cancel()
	// Docker's client would replace a dial's error, and the remedy in it, with its own.
	conn, err := socket.Dial(ctx)
	if err != nil {
		return err
	}
	_ = conn.Close()
	if _, err := s.client.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		return fmt.Errorf("greeting Docker: %w", err)
	}
	// The driver only makes a guess better, and some proxies of the socket refuse /info.
	reply, err := s.client.Info(ctx, client.InfoOptions{})
	if err != nil {
		s.Logger.Debug("Cannot learn Docker's cgroup driver", "err", err)
	}
	s.systemd = reply.Info.CgroupDriver == "systemd"
	return nil
}

// Ping implements [inventory.Pinger].
func (s *Source) Ping(ctx context.Context) error {
	docker := s.client.Load()
	if docker == nil {
		return errors.New("not connected yet")
	}
	ctx, cancel := context.WithTimeout(ctx, refresh.CallTimeout)
	defer cancel()
	if _, err := docker.Ping(ctx, client.PingOptions{}); err != nil {
		return fmt.Errorf("pinging Docker: %w", err)
	}
	return nil
}

func (s *session) publish(e *entry) {
	if e.described() {
		s.publisher.Put(e.Container)
	}
}

func (s *session) drop(id string) {
	delete(s.entries, id)
	s.publisher.Remove(inventory.Key{Runtime: inventory.Docker, ID: id})
}
