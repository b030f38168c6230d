// Package docker follows the containers of one Docker daemon. Exits and OOM kills come from
// events, and all else from inspecting a container when an event names it.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/moby/client"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

// New returns a source for the daemon at socket.
func New(socket follow.Socket, options follow.Options) inventory.Source {
	entries, swarm := map[string]*entry{}, slots{} // They outlive a connection: Docker forgets an exit at the next start.
	return follow.New(func(ctx context.Context, session *follow.Session) (follow.Connection, error) {
		for _, e := range entries {
			e.run = run{} // It may have restarted while we were disconnected.
		}
		s := &connection{Session: session, Options: options, entries: entries, swarm: swarm, replayed: map[string]*entry{}}
		return s, s.connect(ctx, socket)
	})
}

// connection is a [follow.Connection]. The session's lock guards the entries, which are by id.
type connection struct {
	*follow.Session
	follow.Options

	client *client.Client
	// systemd is true if the daemon uses systemd's cgroup driver.
	systemd bool
	// rootDir is our path to the daemon's data, or empty.
	rootDir string
	entries map[string]*entry
	swarm   slots
	// replayed has what the events from before this connection say. It does not change after Subscribe.
	replayed map[string]*entry
}

// connect negotiates an API version, and gets the cgroup driver and the data directory.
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
	if filepath.IsAbs(reply.Info.DockerRootDir) {
		s.rootDir, _ = securejoin.SecureJoin(cmp.Or(socket.Rootfs, "/"), reply.Info.DockerRootDir)
	}
	return nil
}

func (s *connection) Close() { _ = s.client.Close() }

func (s *connection) Ping(ctx context.Context) error {
	_, err := s.client.Ping(ctx, client.PingOptions{})
	s.markRewritten()
	return err
}

func (s *connection) publish(e *entry) {
	if e.described() {
		s.Put(s.record(e))
	}
}

// publishNow reports an exit or an OOM kill, even if the container has not been
// inspected yet: it may be gone before it can be.
func (s *connection) publishNow(e *entry) {
	if e.Name != "" {
		s.PutNow(s.record(e))
	}
}

func (s *connection) record(e *entry) inventory.Container {
	c := e.Container
	c.Restarts = e.policyRestarts + e.otherRestarts + s.swarm.earlierTasks(e)
	return c
}

func (s *connection) drop(id string) {
	if e := s.entries[id]; e != nil {
		s.swarm.remove(e)
	}
	delete(s.entries, id)
	s.Remove(keyOf(id))
}

func keyOf(id string) inventory.Key { return inventory.Key{Runtime: inventory.Docker, ID: id} }
