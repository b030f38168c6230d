package cgroupfs

import (
	"path"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/host/kernelfile"
)

// Cgroup is one cgroup, in every hierarchy that has it. A [Tree] returns the same pointer while the
// cgroup exists, and a new one if it is recreated under the same name.
type Cgroup struct {
	// relative is the path from a hierarchy's root. It starts with "./".
	relative kernelfile.Name
	parent   *Cgroup
	children []*Cgroup // sorted
	dirs     [maxHierarchies]directory
	created  time.Time
	// isLeaf is true if the tree does not look below it.
	isLeaf bool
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

func (c *Cgroup) depth() (depth int) {
	for above := c.parent; above != nil; above = above.parent {
		depth++
	}
	return depth
}

// findByName returns where a name is, or belongs, among sorted siblings.
func findByName(siblings []*Cgroup, name string) (i int, found bool) {
	return slices.BinarySearchFunc(siblings, name, func(c *Cgroup, name string) int { return strings.Compare(c.name(), name) })
}

// each calls visit for c and its descendants.
func (c *Cgroup) each(visit func(*Cgroup)) {
	visit(c)
	for _, child := range c.children {
		child.each(visit)
	}
}
