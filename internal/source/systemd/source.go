// Package systemd follows services on D-Bus: those that the user has named, and those that run a container.
//
// A container's scope is not followed, since it cannot replace a missed final reading: no signal has its cost,
// systemd unloads it within milliseconds of the exit, and the journal has the cost only of a run that used much.
package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

const (
	systemBus = "/run/dbus/system_bus_socket"
	// ownSocket is below /run, or a user's /run/user/UID. It admits only root and the manager's own user.
	ownSocket = "systemd/private"
)

// manager is the system's service manager, or a user's.
type manager struct {
	user host.User
	// sockets is in the order in which they are tried.
	sockets  []socket
	patterns node.UnitPatterns

	// wanted has the units that may run a container, and changed is signalled when that is replaced.
	wanted  atomic.Pointer[map[string]bool]
	changed chan struct{}
}

// socket is a way to a manager. isShared is true of the system bus, and false of systemd's own socket.
type socket struct {
	follow.Socket
	isShared bool
}

func newManager(uid host.UID, patterns node.UnitPatterns, paths host.Paths) *manager {
	m := &manager{user: paths.LookupUser(uid), changed: make(chan struct{}, 1)}
	m.wanted.Store(new(map[string]bool))
	if uid != 0 {
		m.sockets = []socket{{Socket: follow.UserSocket(node.Systemd, uid, ownSocket, paths.Rootfs)}}
		return m
	}
	// The bus comes first: it keeps a slow reader from holding up process 1. But a server may have
	// none, and AppArmor can keep a container off it.
	m.sockets = []socket{
		{Socket: follow.Socket{Runtime: node.Systemd, Address: systemBus, Rootfs: paths.Rootfs}, isShared: true},
		{Socket: follow.Socket{Runtime: node.Systemd, Address: "/run/" + ownSocket, Rootfs: paths.Rootfs}},
	}
	m.patterns = patterns
	return m
}

func (m *manager) runners() map[string]bool { return *m.wanted.Load() }

func (m *manager) setRunners(units map[string]bool) {
	m.wanted.Store(&units)
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *manager) source() follow.Source {
	return follow.New(m.user, func() *entry { return &entry{} }, m.connect)
}

func (m *manager) connect(ctx context.Context, session *follow.Session[*entry]) (follow.Connection, error) {
	session.Lock()
	session.IsLossless = true
	session.Unlock()
	var failure error
	for _, socket := range m.sockets {
		c, err := m.connectTo(ctx, socket, session)
		if err == nil {
			return c, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || m.user.UID != 0 {
			failure = cmp.Or(failure, err)
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("%s: %w; --systemd.units needs systemd, and in a container the host's /run, as with -v /var/run:/var/run:ro", systemBus, fs.ErrNotExist))
}

func (m *manager) connectTo(ctx context.Context, socket socket, session *follow.Session[*entry]) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	conn, err := socket.Dial(ctx)
	if err != nil {
		return nil, err
	}
	stopClosing := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopClosing()
	b, err := openBus(conn, m.user.UID != 0)
	if err != nil {
		return nil, err
	}
	c := &connection{Session: session, manager: m, bus: b, isShared: socket.isShared}
	b.start(c.takeSignal)
	if !c.isShared {
		return c, nil
	}
	if err := c.join(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Follow feeds the node until ctx ends. With no patterns, it connects to a manager only once a unit
// of that may run a container.
func Follow(ctx context.Context, n *node.Node, patterns node.UnitPatterns, paths host.Paths, running *sync.WaitGroup) {
	managers := map[host.UID]*manager{}
	start := func(uid host.UID) {
		m := newManager(uid, patterns, paths)
		managers[uid] = m
		feed := n.AddFeed(node.Endpoint{
			Runtime: node.Systemd, Address: m.sockets[0].Address, User: m.user.Name,
			Units: m.patterns, IsOptional: len(m.patterns) == 0,
		})
		running.Go(func() { follow.Supervise(ctx, feed, m.source()) })
	}
	if len(patterns) > 0 {
		start(0)
	}
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-n.RunnersChanged():
			}
			runners := n.Runners()
			for uid := range runners {
				if managers[uid] == nil {
					start(uid)
				}
			}
			for uid, m := range managers {
				m.setRunners(runners[uid])
			}
		}
	})
}
