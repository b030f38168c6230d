package cgroupfs

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// The kernel changes a cgroup's children and limits only when a process asks it to, and inotify
// reports that before the process's call returns. So a walk that first takes the queued events
// need not check a directory that had none. See inotify(7).
const watchedEvents = unix.IN_ONLYDIR | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE

// watches has the inotify watches of a [Tree]. The zero value adds none.
type watches struct {
	inotify kernelfile.Inotify
	most    int
	byID    map[kernelfile.Watch]watched
	// preferred marks the hierarchies with most of the limits, where a watch saves the most reads.
	preferred [maxHierarchies]bool
}

func (fs *FS) newWatches(most int) watches {
	w := watches{most: most, byID: map[kernelfile.Watch]watched{}}
	for controller, h := range fs.hierarchyOf {
		w.preferred[h] = w.preferred[h] || controller == CPU || controller == Memory
	}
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
func (t *Tree) watch(c *Cgroup, h int) {
	w, dir := &t.watches, &c.dirs[h]
	if isScarce := t.size*len(t.fs.hierarchies) > w.most; isScarce && !w.preferred[h] {
		t.unwatch(c, h)
		return
	}
	if dir.unchanged = dir.watch != 0; dir.unchanged || len(w.byID) >= w.most {
		return
	}
	id, err := w.inotify.Add(path.Join(t.fs.hierarchies[h].dir, c.Path()), watchedEvents)
	if kernelfile.IsRefused(err) {
		w.most = len(w.byID)
	}
	// A renamed directory has the watch of its old name until the walk gets there.
	if _, taken := w.byID[id]; err == nil && !taken {
		w.byID[id], dir.watch = watched{c, h}, id
	}
}

func (t *Tree) unwatch(c *Cgroup, h int) {
	if dir := &c.dirs[h]; dir.watch != 0 {
		t.watches.inotify.Remove(dir.watch)
		delete(t.watches.byID, dir.watch)
		dir.watch, dir.unchanged, c.constants = 0, false, nil
	}
}

// takeEvents marks what has changed since the last walk, or everything if events were lost.
func (t *Tree) takeEvents() {
	complete := t.watches.inotify.Drain(&t.buffer, func(event kernelfile.Event) {
		w, known := t.watches.byID[event.Watch]
		if !known {
			return
		}
		w.changed()
		if event.Ended {
			t.unwatch(w.cgroup, w.hierarchy)
		}
		if string(event.Name) == "cgroup.subtree_control" { // It adds and removes the children's files.
			for _, child := range w.cgroup.children {
				child.constants = nil
			}
		}
	})
	if !complete {
		for _, w := range t.watches.byID {
			w.changed()
		}
	}
}

func (w watched) changed() { w.cgroup.dirs[w.hierarchy].unchanged, w.cgroup.constants = false, nil }
