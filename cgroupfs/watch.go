package cgroupfs

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

const (
	// childEvents are those of a cgroup that is made, renamed or removed. See inotify(7).
	childEvents = unix.IN_ONLYDIR | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	// The kernel changes a cgroup's children and limits only when a process asks it to, and inotify
	// reports that before the process's call returns. So a walk that first takes the queued events
	// need not check a directory that had none. The kernel also sends IN_MODIFY for its own changes
	// of files such as memory.events, so nothing may wait for these.
	changeEvents = childEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE
)

// watches has the inotify watches of a [Tree]. The zero value adds none.
type watches struct {
	inotify kernelfile.Inotify
	mask    uint32
	// isAwaited is true if each event is handled when it comes, and not by the next walk.
	isAwaited bool
	most      int
	byID      map[kernelfile.Watch]watched
	// preferred marks the hierarchies that keep their watches when there are too few for all.
	preferred [maxHierarchies]bool
}

// newChangeWatches prefers the hierarchies with most of the limits, where a watch saves the most reads.
func (fs *FS) newChangeWatches(most int) watches {
	w := watches{mask: changeEvents, most: most, byID: map[kernelfile.Watch]watched{}}
	for controller, h := range fs.hierarchyOf {
		if controller == CPU || controller == Memory {
			w.preferred[h] = true
		}
	}
	return w
}

// newChildWatches is for the bare tree of a [Watcher].
func newChildWatches() watches {
	w := watches{mask: childEvents, isAwaited: true, byID: map[kernelfile.Watch]watched{}}
	w.preferred[onlyHierarchy] = true
	return w
}

type watched struct {
	cgroup    *Cgroup
	hierarchy int
}

// watchLimit is a tenth of what one user may have, as systemd and the kubelet need root's too. It is
// 0 unless the hierarchies are the kernel's own: a copy, as lxcfs serves, changes without events.
func (fs *FS) watchLimit() int {
	for _, h := range fs.hierarchies {
		var info unix.Statfs_t
		if unix.Statfs(h.dir, &info) != nil || info.Type != unix.CGROUP_SUPER_MAGIC && info.Type != unix.CGROUP2_SUPER_MAGIC {
			return 0
		}
	}
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return limit / 10
}

// Watches returns how many directories are watched for changes.
func (t *Tree) Watches() int { return len(t.watches.byID) }

// watch is called after a directory was checked. A new watch cannot vouch for the time before it
// began, so the next walk checks that directory once more.
func (t *Tree) watch(c *Cgroup, h int) (isNew bool) {
	w := &t.watches
	isScarce := t.size*len(t.fs.hierarchies) > w.most
	if isScarce && !w.preferred[h] {
		t.unwatch(c, h)
		return false
	}
	dir := &c.dirs[h]
	dir.unchanged = dir.watch != 0
	if dir.unchanged || len(w.byID) >= w.most {
		return false
	}
	id, err := w.inotify.Add(path.Join(t.fs.hierarchies[h].dir, c.Path()), w.mask)
	if kernelfile.IsRefused(err) {
		w.most = len(w.byID)
	}
	// A renamed directory has the watch of its old name until the walk gets there.
	if _, taken := w.byID[id]; err != nil || taken {
		return false
	}
	w.byID[id] = watched{cgroup: c, hierarchy: h}
	dir.watch = id
	return true
}

func (t *Tree) unwatch(c *Cgroup, h int) {
	dir := &c.dirs[h]
	if dir.watch == 0 {
		return
	}
	t.watches.inotify.Remove(dir.watch)
	delete(t.watches.byID, dir.watch)
	dir.watch = 0
	watched{cgroup: c, hierarchy: h}.markChanged()
}

// drain calls visit for each queued event of a watched directory. It returns false if any was lost.
func (t *Tree) drain(buffer *kernelfile.Buffer, visit func(watched, kernelfile.Event)) (complete bool) {
	return t.watches.inotify.Drain(buffer, func(event kernelfile.Event) {
		dir, known := t.watches.byID[event.Watch]
		switch {
		case !known:
		case event.Has(unix.IN_IGNORED): // The kernel has removed the watch.
			t.unwatch(dir.cgroup, dir.hierarchy)
		default:
			visit(dir, event)
		}
	})
}

// takeEvents marks what has changed since the last walk, or everything if events were lost.
func (t *Tree) takeEvents() {
	complete := t.drain(&t.buffer, func(dir watched, event kernelfile.Event) {
		dir.markChanged()
		if string(event.Name) == "cgroup.subtree_control" { // It adds and removes the children's files.
			for _, child := range dir.cgroup.children {
				child.constants = nil
			}
		}
	})
	if !complete {
		t.watches.markAllChanged()
	}
}

func (w *watches) markAllChanged() {
	for _, dir := range w.byID {
		dir.markChanged()
	}
}

func (w watched) markChanged() {
	w.cgroup.dirs[w.hierarchy].unchanged = false
	w.cgroup.constants = nil
}
