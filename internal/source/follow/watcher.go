package follow

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// maxCgroupWatches limits our share of root's inotify watches, which systemd needs too. Cgroups
// past it are found by [Watcher.Rescan].
const maxCgroupWatches = 1024

// Cgroup is a cgroup that is named like a container's.
type Cgroup struct {
	Path string
	// Prefix is the runtime's, such as "libpod".
	Prefix, ID string
	// Owner is the user to whom a cgroup above it is delegated, who can have made it.
	Owner host.UID
}

// Watcher gives events to the runtimes that have none: it reports containers' cgroups as they come
// and go. It watches the cgroups above them with inotify, and is safe for concurrent use.
type Watcher struct {
	Cgroups *cgroupfs.FS
	// dir is the hierarchy that it watches.
	dir string
	// inotify is nil if root has no instance left.
	inotify *fsnotify.Watcher

	mu sync.Mutex
	// parents holds the cgroups that are watched.
	parents     map[string]bool
	containers  map[string]Cgroup
	subscribers map[*func(Cgroup, bool)]bool
	dirs        map[string]*watchedDir
}

// NewWatcher scans a hierarchy. [Watcher.Run] keeps the result current. With an error, the
// watcher still works, but only through [Watcher.Rescan].
func NewWatcher(cgroups *cgroupfs.FS) (*Watcher, error) {
	inotify, err := fsnotify.NewWatcher()
	w := &Watcher{
		Cgroups: cgroups, dir: path.Clean(cgroups.Dir()), inotify: inotify, parents: map[string]bool{}, containers: map[string]Cgroup{},
		subscribers: map[*func(Cgroup, bool)]bool{}, dirs: map[string]*watchedDir{},
	}
	w.Rescan()
	return w, err
}

// Run follows events until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	if w.inotify == nil {
		return
	}
	defer w.inotify.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.inotify.Events:
			w.handle(event)
		case err := <-w.inotify.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				w.Rescan()
			}
		}
	}
}

// Subscribe calls changed for each container's cgroup that exists, and then for each that is made
// or removed. It must not block, or call the watcher.
func (w *Watcher) Subscribe(changed func(c Cgroup, exists bool)) (unsubscribe func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[&changed] = true
	for _, c := range w.containers {
		changed(c, true)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.subscribers, &changed)
	}
}

// Containers returns the containers' cgroups.
func (w *Watcher) Containers() []Cgroup {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.containers))
}

// Rescan catches up with changes whose events were lost.
func (w *Watcher) Rescan() {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := map[string]bool{}
	w.scan("/", 0, seen)
	for _, cgroup := range slices.Concat(slices.Collect(maps.Keys(w.parents)), slices.Collect(maps.Keys(w.containers))) {
		if !seen[cgroup] {
			w.forget(cgroup)
		}
	}
}

func (w *Watcher) handle(event fsnotify.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	cgroup, isCgroup := strings.CutPrefix(event.Name, w.dir)
	switch {
	case !isCgroup:
		w.dirs[path.Dir(event.Name)].notify(path.Base(event.Name))
	case event.Has(fsnotify.Create):
		w.scan(cgroup, w.ownerAbove(cgroup), map[string]bool{})
	case event.Has(fsnotify.Remove):
		w.forget(cgroup)
	}
}

// ownerAbove looks at the directories again, since systemd delegates a cgroup after it has made it.
func (w *Watcher) ownerAbove(cgroup string) (owner host.UID) {
	for dir := path.Dir(cgroup); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(w.dir + dir); err == nil && host.OwnerOf(info) != 0 {
			owner = host.OwnerOf(info)
		}
	}
	return owner
}

// scan adds a cgroup and those below it. It does not look inside a container, which may run its own.
func (w *Watcher) scan(cgroup string, owner host.UID, seen map[string]bool) {
	if prefix, id, ok := node.ParseCgroup(cgroup); ok {
		seen[cgroup] = true
		if _, known := w.containers[cgroup]; !known {
			w.containers[cgroup] = Cgroup{cgroup, prefix, id, owner}
			w.notify(w.containers[cgroup], true)
		}
		return
	}
	if ext := path.Ext(cgroup); ext == ".mount" || ext == ".socket" || strings.Count(cgroup, "/") > cgroupfs.MaxDepth || len(seen) > cgroupfs.MaxCgroups {
		return
	}
	dir := path.Join(w.dir, cgroup)
	// The watch comes before the listing, so that no child is missed.
	if !w.parents[cgroup] && len(w.parents) < maxCgroupWatches && w.inotify != nil && w.inotify.Add(dir) == nil {
		w.parents[cgroup] = true
	}
	info, err := os.Lstat(dir)
	if seen[cgroup] = err == nil; err != nil || hasNoSubdirs(info) {
		return
	}
	if owner == 0 && cgroup != "/" {
		owner = host.OwnerOf(info)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			w.scan(path.Join(cgroup, entry.Name()), owner, seen)
		}
	}
}

// hasNoSubdirs goes by the link count, to which each subdirectory adds one.
func hasNoSubdirs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 2
}

func (w *Watcher) forget(cgroup string) {
	if w.parents[cgroup] {
		delete(w.parents, cgroup)
		_ = w.inotify.Remove(path.Join(w.dir, cgroup)) // The kernel may have removed the watch.
	}
	if c, ok := w.containers[cgroup]; ok {
		delete(w.containers, cgroup)
		w.notify(c, false)
	}
}

func (w *Watcher) notify(c Cgroup, exists bool) {
	for changed := range w.subscribers {
		(*changed)(c, exists)
	}
}
