package cgroupfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/descriptors"
	"container_exporter/internal/host/kernelfile"
)

// The limits of a walk.
const (
	maxCgroups = 50_000
	MaxDepth   = 64
)

// ownLinks counts a directory's name and its ".". Each subdirectory adds a "..".
const ownLinks = 2

// ErrLimit is wrapped by the error for anything that exceeds a limit of this package.
var ErrLimit = errors.New("past a limit")

// Tree walks an [FS] repeatedly. It is not safe for concurrent use, but see [Reader].
type Tree struct {
	fs    *FS
	roots [maxHierarchies]kernelfile.FD
	// top is the path of root, and isLeaf tells below which cgroups a walk does not look.
	top    string
	isLeaf func(cgroup string) bool
	root   *Cgroup
	size   int

	files []boundFile
	held  heldFiles
	// heldMu blocks readers while all held files are closed.
	heldMu sync.RWMutex

	watches watches
	buffer  kernelfile.Buffer
	walked  []*Cgroup
	walkErr error
}

// NewTree returns a tree that holds up to maxOpenFiles files open between reads, which
// saves most of their cost. It holds fewer if the process's limit on open files is low.
// It watches directories with inotify, to read children and limits only when they have changed.
func (fs *FS) NewTree(maxOpenFiles int) *Tree { return fs.newTree(maxOpenFiles, fs.watchLimit()) }

func (fs *FS) newTree(maxOpenFiles, maxWatches int) *Tree {
	t := fs.treeBelow("/", hasNoLeaves)
	t.files = fs.bindFiles(v1Files, v2Files)
	t.held.limit.Store(int64(min(maxOpenFiles, descriptors.OfProcess().HeldFiles)))
	t.watches = fs.newChangeWatches(maxWatches)
	return t
}

// treeBelow returns a tree that reads no files and adds no watches.
func (fs *FS) treeBelow(top string, isLeaf func(cgroup string) bool) *Tree {
	t := &Tree{fs: fs, top: path.Join("/", top), isLeaf: isLeaf}
	for h := range t.roots {
		t.roots[h] = kernelfile.Closed
	}
	return t
}

func hasNoLeaves(string) bool { return false }

// onlyHierarchy is the index of a bare tree's one hierarchy.
const onlyHierarchy = 0

// newBareTree returns a tree of the directories of the one hierarchy at mount.
func newBareTree(mount, top string, isLeaf func(cgroup string) bool) *Tree {
	fs := &FS{hierarchies: []hierarchy{{dir: mount}}}
	return fs.treeBelow(top, isLeaf)
}

// walk returns top and the cgroups that can be found below it in one hierarchy, parents first.
func walk(mount, top string, isLeaf func(cgroup string) bool) []string {
	paths, _ := newBareTree(mount, top, isLeaf).walkOnce() // A scrape's walk meets the same errors, and reports them.
	return paths
}

// walkOnce returns the paths of a walk, and closes the tree.
func (t *Tree) walkOnce() ([]string, error) {
	defer t.Close()
	cgroups, err := t.Walk()
	paths := make([]string, len(cgroups))
	for i, c := range cgroups {
		paths[i] = c.Path()
	}
	return paths, err
}

// Close closes every file. The tree can be walked again, as if it were new.
func (t *Tree) Close() {
	if t.root != nil {
		t.forget(t.root)
	}
	t.root = nil
	t.walked = nil
	t.watches.inotify.Close()
	for h := range t.roots {
		t.roots[h].Close()
	}
}

// Walk returns the cgroups that exist now, sorted, parents first. The slice is valid until the next
// walk. On error, it contains the cgroups that could be found.
func (t *Tree) Walk() ([]*Cgroup, error) {
	t.takeEvents()
	err := t.refresh()
	clear(t.walked)
	t.walked = t.walked[:0]
	t.root.each(func(c *Cgroup) { t.walked = append(t.walked, c) })
	return t.walked, err
}

// refresh checks each directory that no watch vouches for, and returns the first error.
func (t *Tree) refresh() error {
	t.walkErr = nil
	if t.root == nil {
		t.root = &Cgroup{relative: kernelfile.NameOf("." + t.top)}
		t.size = 1
	}
	for h, hierarchy := range t.fs.hierarchies {
		var err error
		if t.roots[h] == kernelfile.Closed {
			t.roots[h], err = kernelfile.WorkingDir.OpenPath(kernelfile.NameOf(hierarchy.dir))
		}
		if err != nil {
			t.walkErr = &fs.PathError{Op: "open", Path: hierarchy.dir, Err: err}
			continue
		}
		t.stat(t.root, h)
	}
	t.visit(t.root)
	return t.walkErr
}

// visit updates the descendants of c. A directory is listed only if its link count differs from what
// its known children account for.
func (t *Tree) visit(c *Cgroup) {
	if c.isLeaf {
		return
	}
	var known [maxHierarchies]int
	c.children = slices.DeleteFunc(c.children, func(child *Cgroup) bool {
		if !t.stillExists(child) {
			t.forget(child)
			return true
		}
		for h, dir := range child.dirs {
			if dir.exists() {
				known[h]++
			}
		}
		return false
	})
	for h, dir := range c.dirs {
		if !dir.exists() {
			continue
		}
		// A child that came between the count and a new watch has no event. A scrape's tree finds it
		// in its next walk, but a watcher's may have none.
		isNewWatch := t.watch(c, h)
		if dir.subdirs != known[h] || isNewWatch && t.watches.isAwaited {
			t.list(c, h)
		}
	}
	for _, child := range c.children {
		t.visit(child)
	}
}

// stillExists reports whether c exists in some hierarchy and was not recreated in any.
func (t *Tree) stillExists(c *Cgroup) bool {
	exists := false
	for h, was := range c.dirs {
		if !was.exists() {
			continue
		}
		if !was.unchanged || !c.parent.dirs[h].unchanged {
			t.stat(c, h)
		}
		if c.dirs[h].exists() && c.dirs[h].inode != was.inode {
			return false
		}
		exists = exists || c.dirs[h].exists()
	}
	return exists
}

// stat updates the inode and subdirectory count of c in one hierarchy.
func (t *Tree) stat(c *Cgroup, h int) {
	info, err := t.roots[h].Stat(c.relative)
	if err != nil || !info.IsDir {
		t.noteWalkError("stat", c, h, err)
		t.unwatch(c, h)
		c.dirs[h] = directory{}
		return
	}
	c.dirs[h].inode = info.Inode
	c.dirs[h].subdirs = max(int(info.Links)-ownLinks, -1)
	if c.created.IsZero() && t.files != nil { // Only a tree that is read is asked for it.
		c.created = t.creationTime(c, h, info.Modified)
	}
}

// creationTime returns the earliest of several modification times, as cgroupfs records no creation
// time. A directory's can change when a child is created, and a file's is set at its first lookup.
func (t *Tree) creationTime(c *Cgroup, h int, modified time.Time) time.Time {
	for _, name := range [...]string{processesFile, "cgroup.events"} {
		info, err := t.roots[h].Stat(kernelfile.NameOf(path.Join(c.relative.String(), name)))
		if err == nil && info.Modified.Before(modified) {
			modified = info.Modified
		}
	}
	return modified
}

// list reads the directory of c in one hierarchy and adds the new children.
func (t *Tree) list(c *Cgroup, h int) {
	dir, err := t.roots[h].OpenDir(c.relative)
	if isOutOfFDs(err) {
		t.halveHeldLimit()
		dir, err = t.roots[h].OpenDir(c.relative)
	}
	if err != nil {
		t.noteWalkError("open", c, h, err)
		return
	}
	defer dir.Close()
	known := c.children
	err = t.buffer.List(dir, func(entry kernelfile.Entry) {
		if !entry.MaybeDir {
			return
		}
		name := entry.Name.String()
		if i, found := findByName(known, name); found {
			if !known[i].dirs[h].exists() {
				t.stat(known[i], h)
			}
			return
		}
		if !t.hasRoomFor(c, name) {
			return
		}
		if child := t.newChild(c, h, name); child != nil {
			c.children = append(c.children, child)
		}
	})
	t.noteWalkError("list", c, h, err)
	if len(c.children) > len(known) {
		t.sortChildren(c)
	}
}

// sortChildren also drops duplicates: a cgroup recreated during a listing may appear twice.
func (t *Tree) sortChildren(c *Cgroup) {
	slices.SortFunc(c.children, func(a, b *Cgroup) int { return strings.Compare(a.Path(), b.Path()) })
	listed := len(c.children)
	c.children = slices.CompactFunc(c.children, func(a, b *Cgroup) bool { return a.Path() == b.Path() })
	t.size -= listed - len(c.children)
}

// hasRoomFor reports whether a new child is within the limits of a walk, and notes the error if not.
func (t *Tree) hasRoomFor(parent *Cgroup, name string) bool {
	switch {
	case parent.depth() >= MaxDepth:
		t.noteLimit("the cgroups below %q are deeper than %d", parent, MaxDepth)
	case t.size >= maxCgroups:
		t.noteLimit("some cgroups below %q come after the first %d", parent, maxCgroups)
	case len(parent.relative)+len(name) >= unix.PathMax:
		t.noteLimit("some cgroups below %q have paths of over %d bytes", parent, unix.PathMax-len("./"))
	default:
		return true
	}
	return false
}

// newChild counts a cgroup that the caller adds to its parent's children. It returns nil if it is gone.
func (t *Tree) newChild(parent *Cgroup, h int, name string) *Cgroup {
	child := &Cgroup{relative: kernelfile.NameOf("." + path.Join(parent.Path(), name)), parent: parent}
	t.stat(child, h)
	if !child.dirs[h].exists() {
		return nil
	}
	child.isLeaf = t.isLeaf(child.Path())
	t.size++
	return child
}

// forget ends the files and watches of c and its descendants, and subtracts them from the tree's size.
func (t *Tree) forget(c *Cgroup) {
	c.each(func(c *Cgroup) {
		t.closeFiles(c)
		for h := range c.dirs {
			t.unwatch(c, h)
		}
		t.size--
	})
}

func (t *Tree) noteLimit(format string, parent *Cgroup, limit int) {
	if t.walkErr == nil {
		t.walkErr = fmt.Errorf("%w: %s, and are left out", ErrLimit, fmt.Sprintf(format, parent.Path(), limit))
	}
}

// noteWalkError keeps the first error. A removed cgroup is not an error.
func (t *Tree) noteWalkError(op string, c *Cgroup, h int, err error) {
	if err != nil && !kernelfile.IsGone(err) && t.walkErr == nil {
		t.walkErr = &fs.PathError{Op: op, Path: path.Join(t.fs.hierarchies[h].dir, c.Path()), Err: err}
	}
}
