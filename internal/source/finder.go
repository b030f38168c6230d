package source

import (
	"context"
	"log/slog"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// searchInterval is how often the usual sockets are checked for a runtime that starts late.
const searchInterval = 5 * time.Second

// finder connects the runtimes that a search finds to the inventory.
type finder struct {
	search *search
	inv    *node.Inventory
	paths  host.Paths
	logger *slog.Logger
	// watcher is nil if no runtime needs one.
	watcher     *follow.Watcher
	cgroupAdded chan struct{}
}

func (f *finder) watch(cgroups *cgroupfs.FS) {
	var err error
	if f.watcher, err = follow.NewWatcher(cgroups); err != nil {
		f.logger.Warn("Cannot watch for new cgroups, so Podman's and CRI-O's containers are found only by a scrape",
			"err", err, "remedy", "raise fs.inotify.max_user_instances")
	}
	f.watcher.Subscribe(func(_ follow.Cgroup, exists bool) {
		if exists {
			select {
			case f.cgroupAdded <- struct{}{}:
			default:
			}
		}
	})
}

func (f *finder) keepFinding(ctx context.Context) {
	for ticks := time.Tick(searchInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			f.search.next(f.connector(ctx))
		case <-f.cgroupAdded:
			f.find(ctx)
		case <-f.inv.Nameless():
			if f.watcher != nil {
				f.watcher.Rescan()
			}
			f.find(ctx)
		}
	}
}

func (f *finder) find(ctx context.Context) {
	f.search.next(f.connector(ctx))
	if f.watcher != nil {
		for _, c := range f.watcher.Containers() {
			f.search.noteCgroup(c, f.connector(ctx))
		}
	}
}

func (f *finder) connector(ctx context.Context) func(instance) {
	return func(i instance) {
		settings := f.search.settingsOf(i)
		settings.Logger, settings.Paths, settings.Watcher, settings.User = f.logger, f.paths, f.watcher, f.paths.LookupUser(i.user)
		f.inv.Follow(ctx, i.Runtime, i.Address, settings.New(i.Socket, settings.Options))
	}
}
