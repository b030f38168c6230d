package source

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// searchInterval is how often the usual sockets are checked for a runtime that starts late. It is as
// long as a new cgroup waits for its name in any case.
const searchInterval = 5 * time.Second

// finder connects the runtimes that a search finds to the node.
type finder struct {
	search *search
	node   *node.Node
	paths  host.Paths
	logger *slog.Logger
	// cgroups is nil if there is no tree to read.
	cgroups *cgroupfs.FS
	// watcher is nil until the node has a runtime that needs one.
	watcher     *follow.Watcher
	cgroupAdded chan struct{}
	running     *sync.WaitGroup
	// stores is what the node was last told.
	stores []node.Store
}

// watch starts the watcher, unless it runs.
func (f *finder) watch(ctx context.Context) {
	if f.watcher != nil || f.cgroups == nil {
		return
	}
	watcher, err := follow.NewWatcher(f.cgroups)
	if err != nil {
		f.logger.Warn("Cannot watch for new cgroups, so the containers of CRI-O, LXC and Podman are found only by a scrape",
			"err", err, "remedy", "raise fs.inotify.max_user_instances")
	}
	watcher.Subscribe(func(_ follow.Cgroup, exists bool) {
		if exists {
			select {
			case f.cgroupAdded <- struct{}{}:
			default:
			}
		}
	})
	f.watcher = watcher
	f.running.Go(func() { watcher.Run(ctx) })
}

func (f *finder) keepFinding(ctx context.Context) {
	ticks := time.Tick(searchInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			f.findByFiles(ctx)
		case <-f.cgroupAdded:
			f.find(ctx)
		case <-f.node.Nameless():
			if f.watcher != nil {
				f.watcher.Rescan()
			}
			f.find(ctx)
		}
	}
}

func (f *finder) find(ctx context.Context) {
	f.findByFiles(ctx)
	for _, c := range f.containerCgroups() {
		f.search.noteCgroup(c, f.connector(ctx))
	}
}

// findByFiles looks for sockets, and starts the watcher before the first container of a runtime
// that needs none.
func (f *finder) findByFiles(ctx context.Context) {
	f.search.next(f.connector(ctx))
	if f.watcher == nil && f.cgroups != nil && f.search.hasSigns() {
		f.watch(ctx)
	}
	if stores := f.search.installedStores(); !slices.Equal(stores, f.stores) {
		f.stores = stores
		f.node.SetInstalledStores(stores)
	}
}

// containerCgroups walks the tree if there is no watcher, since a runtime may have left no sign.
func (f *finder) containerCgroups() []follow.Cgroup {
	switch {
	case f.watcher != nil:
		return f.watcher.Containers()
	case f.cgroups != nil && f.search.needsCgroups():
		return follow.ListContainers(f.cgroups)
	}
	return nil
}

func (f *finder) connector(ctx context.Context) func(instance) {
	return func(i instance) {
		settings := f.search.settingsOf(i)
		if settings.Eventless {
			f.watch(ctx)
		}
		settings.Logger = f.logger
		settings.Paths = f.paths
		settings.Watcher = f.watcher
		settings.User = f.paths.LookupUser(i.user)
		address := i.Address
		if !settings.HasSocket() {
			address = f.paths.Cgroupfs
		}
		feed := f.node.AddFeed(node.Endpoint{Runtime: i.Runtime, Address: address, User: settings.User.Name, CgroupRoot: i.user.Slice()})
		source := settings.New(i.Socket, settings.Options)
		f.running.Go(func() { follow.Supervise(ctx, feed, source) })
	}
}
