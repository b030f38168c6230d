package cgroupfs

import (
	"context"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// maxWatcherWatches limits a watcher's share of root's inotify watches, which systemd needs too.
// The cgroups below the directories past it are found by [Watcher.Rescan].
const maxWatcherWatches = 1024

// Watcher reports cgroups as soon as they are made and removed. It is safe for concurrent use.
//
// It has a [Tree] of its own. An inotify instance has one queue and one mask for each directory, so
// a wait on the instance of a scrape's tree would end at each change of memory.events too.
type Watcher struct {
	changed func(cgroup string, exists bool)

	// mu keeps the reports in order. No scrape takes it.
	mu       sync.Mutex
	tree     *Tree
	events   kernelfile.Buffer
	isClosed bool
	// maxWatches is 0 without an inotify instance.
	maxWatches int
}

// NewWatcher watches the hierarchy at [FS.Dir], down to the cgroups for which isLeaf is true. It calls
// changed for each of those that exists, and later for each that is made or removed. changed must not
// call the watcher. With an error the watcher still works, but only through [Watcher.Rescan].
func (fs *FS) NewWatcher(isLeaf func(cgroup string) bool, changed func(cgroup string, exists bool)) (*Watcher, error) {
	w := &Watcher{changed: changed, tree: newBareTree(fs.Dir(), "/", isLeaf)}
	w.tree.watches = newChildWatches()
	err := w.tree.watches.inotify.OpenForWait()
	if err == nil {
		w.maxWatches = maxWatcherWatches
	}
	w.Rescan()
	return w, err
}

// Run follows events until ctx ends, and then closes the watcher.
func (w *Watcher) Run(ctx context.Context) {
	w.tree.watches.inotify.Wait(ctx, w.takeEvents)
	<-ctx.Done() // Without an inotify instance, there was nothing to wait for.

	w.mu.Lock()
	defer w.mu.Unlock()
	w.tree.Close()
	w.isClosed = true
}

// Rescan reports the changes whose events were lost.
func (w *Watcher) Rescan() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.isClosed {
		w.rescan()
	}
}

func (w *Watcher) rescan() {
	t := w.tree
	before := leavesOf(t.root)
	t.watches.most = w.maxWatches // The kernel may have watches to spare again.
	t.watches.markAllChanged()
	_ = t.refresh() // A scrape's walk meets the same errors, and reports them.
	after := leavesOf(t.root)

	w.report(without(before, after), false)
	w.report(without(after, before), true)
}

func (w *Watcher) takeEvents() {
	w.mu.Lock()
	defer w.mu.Unlock()
	complete := w.tree.drain(&w.events, func(dir watched, event kernelfile.Event) {
		switch {
		case !event.Has(unix.IN_ISDIR):
		case event.Has(unix.IN_CREATE | unix.IN_MOVED_TO):
			w.add(dir.cgroup, string(event.Name))
		case event.Has(unix.IN_DELETE | unix.IN_MOVED_FROM):
			w.remove(dir.cgroup, string(event.Name))
		}
	})
	if !complete {
		w.rescan()
	}
}

func (w *Watcher) add(parent *Cgroup, name string) {
	t := w.tree
	i, isKnown := findByName(parent.children, name)
	if isKnown || !t.hasRoomFor(parent, name) {
		return
	}
	child := t.newChild(parent, onlyHierarchy, name)
	if child == nil {
		// It is gone already. A container that ran for so short a time has still run.
		if cgroup := path.Join(parent.Path(), name); t.isLeaf(cgroup) {
			w.changed(cgroup, true)
			w.changed(cgroup, false)
		}
		return
	}
	parent.children = slices.Insert(parent.children, i, child)
	t.visit(child)
	w.report(leavesOf(child), true)
}

func (w *Watcher) remove(parent *Cgroup, name string) {
	i, isKnown := findByName(parent.children, name)
	if !isKnown {
		return
	}
	child := parent.children[i]
	parent.children = slices.Delete(parent.children, i, i+1)
	w.tree.forget(child)
	w.report(leavesOf(child), false)
}

func (w *Watcher) report(cgroups []*Cgroup, exist bool) {
	for _, c := range cgroups {
		w.changed(c.Path(), exist)
	}
}

// Leaves returns the cgroups that a new [Watcher] would report, and watches nothing.
func (fs *FS) Leaves(isLeaf func(cgroup string) bool) []string {
	return slices.DeleteFunc(walk(fs.Dir(), "/", isLeaf), func(cgroup string) bool { return !isLeaf(cgroup) })
}

// leavesOf takes nil for a tree that has not been walked.
func leavesOf(top *Cgroup) (leaves []*Cgroup) {
	if top == nil {
		return nil
	}
	top.each(func(c *Cgroup) {
		if c.isLeaf {
			leaves = append(leaves, c)
		}
	})
	return leaves
}

func without(cgroups, others []*Cgroup) []*Cgroup {
	isOther := make(map[*Cgroup]bool, len(others))
	for _, c := range others {
		isOther[c] = true
	}
	return slices.DeleteFunc(slices.Clone(cgroups), func(c *Cgroup) bool { return isOther[c] })
}
