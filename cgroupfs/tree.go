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
	MaxCgroups = 50_000
	MaxDepth   = 64
)

// ErrLimit is wrapped by the error for anything that exceeds a limit of this package.
var ErrLimit = errors.New("past a limit")

// Cgroup is one cgroup, in every hierarchy that has it. A [Tree] returns the same pointer while the
// cgroup exists, and a new one if it is recreated under the same name.
type Cgroup struct {
	// relative is the path from a hierarchy's root. It starts with "./".
	relative kernelfile.Name
	parent   *Cgroup
	children []*Cgroup // sorted
	dirs     [maxHierarchies]directory
	created  time.Time
	// held has a descriptor for each of the tree's files, or is nil.
	held []kernelfile.FD
	// constants has an entry for each of the tree's files, or is nil.
	constants []constant
}

// directory is a cgroup's directory in one hierarchy. The zero value means that it has none.
type directory struct {
	inode uint64
	// subdirs is -1 on file systems whose link counts do not include subdirectories.
	subdirs int
	watch   kernelfile.Watch
	// unchanged is true if the watch has reported nothing since the directory was last checked.
	unchanged bool
}

func (d directory) exists() bool { return d.inode != 0 }

// Path returns the cgroup's path, which is "/" for the root.
func (c *Cgroup) Path() string { return c.relative.String()[len("."):] }

// Parent returns nil for the root.
func (c *Cgroup) Parent() *Cgroup { return c.parent }

// Born returns the cgroup's creation time, estimated from the modification times of its files.
func (c *Cgroup) Born() time.Time { return c.created }

func (c *Cgroup) name() string { return path.Base(c.Path()) }

// each calls visit for c and its descendants.
func (c *Cgroup) each(visit func(*Cgroup)) {
	visit(c)
	for _, child := range c.children {
		child.each(visit)
	}
}

// Tree walks an [FS] repeatedly. It is not safe for concurrent use, but see [Reader].
type Tree struct {
	fs    *FS
	roots [maxHierarchies]kernelfile.FD
	root  *Cgroup
	size  int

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
	t := &Tree{fs: fs, files: fs.bindFiles(v1Files, v2Files)}
	t.held.limit.Store(int64(min(maxOpenFiles, descriptors.OfProcess().HeldFiles)))
	t.watches = fs.newWatches(maxWatches)
	for h := range t.roots {
		t.roots[h] = kernelfile.Closed
	}
	return t
}

// Close closes every file. The tree can be walked again, as if it were new.
func (t *Tree) Close() {
	if t.root != nil {
		t.forget(t.root)
	}
	t.root, t.walked = nil, nil
	t.watches.inotify.Close()
	for h := range t.roots {
		t.roots[h].Close()
	}
}

// Walk returns the cgroups that exist now, sorted, parents first. The slice is valid until the next
// walk. On error, it contains the cgroups that could be found.
func (t *Tree) Walk() ([]*Cgroup, error) {
	clear(t.walked)
	t.walked, t.walkErr = t.walked[:0], nil
	if t.root == nil {
		t.root, t.size = &Cgroup{relative: kernelfile.NameOf("./")}, 1
	}
	t.takeEvents()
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
	t.visit(t.root, 0)
	return t.walked, t.walkErr
}

// visit updates the children of c. A directory is listed only if its link count differs from what
// its known children account for.
func (t *Tree) visit(c *Cgroup, depth int) {
	t.walked = append(t.walked, c)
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
		if dir.subdirs != known[h] {
			t.list(c, h, depth)
		}
		t.watch(c, h)
	}
	for _, child := range c.children {
		t.visit(child, depth+1)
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
	const ownLinks = 2 // Its name and its "."; each subdirectory adds a "..".
	c.dirs[h].inode, c.dirs[h].subdirs = info.Inode, max(int(info.Links)-ownLinks, -1)
	if c.created.IsZero() {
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
func (t *Tree) list(c *Cgroup, h, depth int) {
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
		i, found := slices.BinarySearchFunc(known, entry.Name.String(), func(child *Cgroup, name string) int {
			return strings.Compare(child.name(), name)
		})
		if !found {
			t.addChild(c, h, entry.Name.String(), depth+1)
		} else if !known[i].dirs[h].exists() {
			t.stat(known[i], h)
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

func (t *Tree) addChild(parent *Cgroup, h int, name string, depth int) {
	switch {
	case depth > MaxDepth:
		t.noteLimit("the cgroups below %q are deeper than %d", parent, MaxDepth)
	case t.size >= MaxCgroups:
		t.noteLimit("some cgroups below %q come after the first %d", parent, MaxCgroups)
	case len(parent.relative)+len(name) >= unix.PathMax:
		t.noteLimit("some cgroups below %q have paths of over %d bytes", parent, unix.PathMax-len("./"))
	default:
		child := &Cgroup{relative: kernelfile.NameOf("." + path.Join(parent.Path(), name)), parent: parent}
		if t.stat(child, h); child.dirs[h].exists() {
			parent.children = append(parent.children, child)
			t.size++
		}
	}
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
