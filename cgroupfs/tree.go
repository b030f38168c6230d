package cgroupfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/linux/kernelfile"
)

// The limits of a walk.
const (
	MaxCgroups = 50_000
	MaxDepth   = 64
)

// ErrLimit is wrapped by the error for what lies past a limit of this package.
var ErrLimit = errors.New("past a limit")

// Cgroup is one cgroup, in every hierarchy that has it. A [Tree] gives the same pointer
// for as long as the cgroup lives, and another for one made anew under the same name.
type Cgroup struct {
	// relative is the path below a hierarchy's root, with "./" before it.
	relative kernelfile.Name
	parent   *Cgroup
	children []*Cgroup // sorted
	dirs     [maxHierarchies]directory
	born     time.Time
	// held has a descriptor for each of the tree's files, or is nil.
	held []kernelfile.FD
}

// directory is a cgroup in one hierarchy. The zero value is a cgroup that is not there.
type directory struct {
	inode uint64
	// subdirs is -1 on file systems whose link counts do not tell.
	subdirs int
}

func (d directory) exists() bool { return d.inode != 0 }

// Path returns the cgroup's path, which is "/" for the root.
func (c *Cgroup) Path() string { return c.relative.String()[len("."):] }

// Parent returns nil for the root.
func (c *Cgroup) Parent() *Cgroup { return c.parent }

// Born returns when the cgroup was made, as nearly as its files tell.
func (c *Cgroup) Born() time.Time { return c.born }

func (c *Cgroup) name() string { return path.Base(c.Path()) }

// Tree walks an [FS] again and again. It is not safe for concurrent use, but see [Reader].
type Tree struct {
	fs    *FS
	roots [maxHierarchies]kernelfile.FD
	root  *Cgroup
	size  int

	files []boundFile
	held  atomic.Int64
	// holding keeps readers out while maxHeld changes and all files are let go.
	holding sync.RWMutex
	maxHeld int

	buffer  kernelfile.Buffer
	walked  []*Cgroup
	walkErr error
}

// NewTree returns a tree that holds up to maxOpenFiles files open between reads, which
// saves most of their cost. It holds fewer if the process's limit on open files is low.
func (fs *FS) NewTree(maxOpenFiles int) *Tree {
	t := &Tree{fs: fs, files: fs.bindFiles(v1Files, v2Files), maxHeld: min(maxOpenFiles, spareFiles())}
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
	for h := range t.roots {
		t.roots[h].Close()
	}
}

// Walk returns the cgroups that exist now, sorted, parents first. The slice is valid
// until the next walk. With an error, it has those that could be found.
func (t *Tree) Walk() ([]*Cgroup, error) {
	clear(t.walked)
	t.walked, t.walkErr = t.walked[:0], nil
	if t.root == nil {
		t.root, t.size = &Cgroup{relative: kernelfile.NameOf("./")}, 1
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
		t.look(t.root, h)
	}
	t.visit(t.root, 0)
	return t.walked, t.walkErr
}

// visit brings the children of c up to date. A directory's link count tells how many it
// has, so it is listed only when the known ones that still exist are fewer than that.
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
		if dir.exists() && dir.subdirs != known[h] {
			t.list(c, h, depth)
		}
	}
	for _, child := range c.children {
		t.visit(child, depth+1)
	}
}

// stillExists tells whether c is in some hierarchy, and has been replaced in none.
func (t *Tree) stillExists(c *Cgroup) bool {
	exists := false
	for h, was := range c.dirs {
		if !was.exists() {
			continue
		}
		t.look(c, h)
		if c.dirs[h].exists() && c.dirs[h].inode != was.inode {
			return false
		}
		exists = exists || c.dirs[h].exists()
	}
	return exists
}

// look updates what is known of c in one hierarchy.
func (t *Tree) look(c *Cgroup, h int) {
	info, err := t.roots[h].Stat(c.relative)
	if err != nil || !info.IsDir {
		t.noteWalkError("stat", c, h, err)
		c.dirs[h] = directory{}
		return
	}
	const ownLinks = 2 // Its name and its "."; each subdirectory adds a "..".
	c.dirs[h] = directory{inode: info.Inode, subdirs: max(int(info.Links)-ownLinks, -1)}
	if c.born.IsZero() {
		c.born = t.birthOf(c, h, info.Modified)
	}
}

// birthOf works round the kernel keeping no such time: a directory's own can move when a
// child is made, and a file's is that of the first look at it. The earliest is nearest.
func (t *Tree) birthOf(c *Cgroup, h int, modified time.Time) time.Time {
	for _, name := range [...]string{processesFile, "cgroup.events"} {
		info, err := t.roots[h].Stat(kernelfile.NameOf(path.Join(c.relative.String(), name)))
		if err == nil && info.Modified.Before(modified) {
			modified = info.Modified
		}
	}
	return modified
}

// list adds the children that c has in one hierarchy and that were not known there.
func (t *Tree) list(c *Cgroup, h, depth int) {
	dir, err := t.roots[h].OpenDir(c.relative)
	if lacksDescriptors(err) {
		t.holdFewer()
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
			t.look(known[i], h)
		}
	})
	t.noteWalkError("list", c, h, err)
	if len(c.children) > len(known) {
		t.sortChildren(c)
	}
}

// sortChildren also drops twins: a name that is made anew during a listing may come twice.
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
		if t.look(child, h); child.dirs[h].exists() {
			parent.children = append(parent.children, child)
			t.size++
		}
	}
}

// forget lets go of c and all below it.
func (t *Tree) forget(c *Cgroup) { t.size -= t.letGoBelow(c) }

func (t *Tree) noteLimit(format string, parent *Cgroup, limit int) {
	if t.walkErr == nil {
		t.walkErr = fmt.Errorf("%w: %s, and are left out", ErrLimit, fmt.Sprintf(format, parent.Path(), limit))
	}
}

// noteWalkError keeps the first error. That a cgroup has vanished is none.
func (t *Tree) noteWalkError(op string, c *Cgroup, h int, err error) {
	if err != nil && !kernelfile.IsGone(err) && t.walkErr == nil {
		t.walkErr = &fs.PathError{Op: op, Path: path.Join(t.fs.hierarchies[h].dir, c.Path()), Err: err}
	}
}
