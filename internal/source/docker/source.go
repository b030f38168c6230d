// Package docker follows the containers of one Docker daemon. Exits and OOM kills come from
// events, and all else from inspecting a container when an event names it.
package docker

import (
	"context"
	"fmt"
	"net"

	"github.com/moby/moby/client"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

// New returns a source for the daemon at socket.
func New(socket follow.Socket, options follow.Options) inventory.Source {
	entries := map[string]*entry{} // They outlive a connection: Docker forgets an exit at the next start.
	return follow.New(func(ctx context.Context, session *follow.Session) (follow.Connection, error) {
		for _, e := range entries {
			e.run = run{} // It may have restarted while we were disconnected.
		}
		s := &connection{Session: session, Options: options, entries: entries}
		return s, s.connect(ctx, socket)
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries, which are by id.
type connection struct {
	*follow.Session
	follow.Options

	client *client.Client
	// systemd tells that the daemon uses systemd's cgroup driver.
	systemd bool
	entries map[string]*entry
}

// connect negotiates an API version, and gets the cgroup driver.
func (s *connection) connect(ctx context.Context, socket follow.Socket) error {
	// Docker's client would replace a dial's error, and the remedy in it, with its own.
	conn, err := socket.Dial(ctx)
	if err != nil {
		return err
	}
	_ = conn.Close()
	// The host is never dialled: it only makes the client's URLs.
	s.client, err = client.New(client.WithHost("unix://"+socket.Address),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx) }))
	if err != nil {
		return err
	}
	if _, err := s.client.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		s.Close()
		return fmt.Errorf("asking for Docker's version: %w", err)
	}
	// Some proxies of the socket refuse /info, and we can do without it.
	reply, err := s.client.Info(ctx, client.InfoOptions{})
	if err != nil {
		s.Logger.Debug("Cannot get Docker's cgroup driver", "err", err)
	}
	s.systemd = reply.Info.CgroupDriver == "systemd"
	return nil
}

func (s *connection) Close() { _ = s.client.Close() }

func (s *connection) Ping(ctx context.Context) error {
	_, err := s.client.Ping(ctx, client.PingOptions{})
	return err
}

func (s *connection) publish(e *entry) {
	if e.described() {
		s.Put(e.Container)
	}
}

func (s *connection) drop(id string) {
	delete(s.entries, id)
	s.Remove(keyOf(id))
}

func keyOf(id string) inventory.Key { return inventory.Key{Runtime: inventory.Docker, ID: id} }
