// Package docker follows the containers of one Docker daemon. Exits and OOM kills come from
// events, and all else from inspecting a container when an event names it.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"

	"container_exporter/internal/monotonic"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// New returns a source for the daemon at socket.
func New(socket follow.Socket, options follow.Options) follow.Source {
	var clock monotonic.Clock
	return newSource(socket, options, func() offset { return clock.Offset() })
}

func newSource(socket follow.Socket, options follow.Options, presentOffset func() offset) follow.Source {
	clock := &clock{presentOffset: presentOffset}
	connect := func(ctx context.Context, session *follow.Session[*entry]) (follow.Connection, error) {
		s := &connection{Session: session, Options: options, socket: socket, clock: clock, images: map[string]*image{}}
		return s, s.connect(ctx)
	}
	return follow.New(options.User, func() *entry { return &entry{} }, connect)
}

// connection is a [follow.Connection]. The session's lock guards what changes after connect.
type connection struct {
	*follow.Session[*entry]
	follow.Options
	// clock outlives the connection.
	clock *clock

	socket follow.Socket
	api    *follow.REST
	// systemd is true if the daemon uses systemd's cgroup driver.
	systemd bool
	// containerdStore is true if it keeps its images in containerd.
	containerdStore bool
	info            daemonInfo
	// rootDir is the daemon's data directory on the host, and ourRootDir our path to it. They may be empty.
	rootDir, ourRootDir string
	// images has what each name was last found to point to.
	images map[string]*image
	// replayed has what the events from before this connection say. It does not change after Subscribe.
	replayed map[string]*entry
	// wholeLogAt is as in [pastEvidence].
	wholeLogAt   time.Time
	sinceListing sinceListing
	// comebacks has the times at which the containers were stopped that this daemon has started again.
	comebacks []time.Time
	// closedAt is when a call first found the socket closed.
	closedAt time.Time
}

// connect negotiates an API version, and gets the cgroup driver and the data directory.
func (s *connection) connect(ctx context.Context) error {
	s.api = follow.NewREST(s.socket, s.Options, true)
	header, err := ping(ctx, s.api)
	if err == nil && header.Get("Libpod-Api-Version") != "" {
		err = fmt.Errorf("%w: it is Podman; if that is not its usual socket, name it with --podman.address", follow.ErrOtherRuntime)
	}
	if err != nil {
		s.api.Close()
		return err
	}
	// The fields that we use are the same in every version since 1.40, so we take the daemon's.
	if version := header.Get("Api-Version"); version != "" {
		s.api.Prefix = "/v" + version
	}

	// Some proxies of the socket refuse /info, and we can do without it.
	info, err := follow.Get[daemonInfo](ctx, s.api, follow.CallTimeout, "/info", nil)
	if err != nil {
		s.Logger.Debug("Cannot get Docker's cgroup driver", "err", err)
	}
	s.info = info
	s.systemd = info.CgroupDriver == "systemd"
	s.containerdStore = slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"})
	if filepath.IsAbs(info.DockerRootDir) {
		s.rootDir = info.DockerRootDir
		s.ourRootDir, _ = securejoin.SecureJoin(cmp.Or(s.Paths.Rootfs, "/"), s.rootDir)
		s.announceStore()
	}
	return nil
}

func ping(ctx context.Context, api *follow.REST) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	response, err := api.Open(ctx, "/_ping", nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 16) // So that the connection is used again.
	return response.Header, nil
}

func (s *connection) Close() {
	s.api.Close()
	s.noteDisconnect()
	s.findShutdownStops()
	s.dropShutDown()
}

func (s *connection) Ping(ctx context.Context) error {
	_, err := ping(ctx, s.api)
	s.markRewritten()
	s.Lock()
	s.clock.read() // It narrows down when the wall clock was set.
	s.findPastShutdown()
	s.Unlock()
	return s.unlessShuttingDown(err)
}

func (s *connection) publish(e *entry) {
	if !e.described() {
		return
	}
	if e.State == node.Running && e.LastRun() == nil { // Only a listing has shown it.
		now := time.Now()
		e.beginCurrent(now)
		e.current.seenAt = now
	}
	e.Client = e.client()
	s.Publish(e)
}

// publishNow reports an exit or an OOM kill, even if the container has not been
// inspected yet: it may be gone before it can be.
func (s *connection) publishNow(e *entry) {
	if e.Name != "" {
		e.Client = e.client()
		s.PublishNow(e)
	}
}

func keyOf(id string) node.Key { return node.Key{Runtime: node.Docker, ID: id} }
