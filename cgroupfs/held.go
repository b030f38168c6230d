package cgroupfs

import (
	"errors"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"container_exporter/internal/linux/kernelfile"
)

// HeldFiles returns how many files are held open.
func (t *Tree) HeldFiles() int { return int(t.held.Load()) }

// hold keeps fd as the cgroup's file number i, and tells whether there was room.
func (t *Tree) hold(c *Cgroup, i int, fd kernelfile.FD) bool {
	if t.HeldFiles() >= t.maxHeld {
		return false
	}
	if int(t.held.Add(1)) > t.maxHeld { // Another reader took the last place.
		t.held.Add(-1)
		return false
	}
	if c.held == nil {
		c.held = slices.Repeat([]kernelfile.FD{kernelfile.Closed}, len(t.files))
	}
	c.held[i] = fd
	return true
}

func (t *Tree) letGo(c *Cgroup, i int) {
	if c.held[i] != kernelfile.Closed {
		c.held[i].Close()
		t.held.Add(-1)
	}
}

// letGoBelow closes the files of c and of all below it, and counts those cgroups.
func (t *Tree) letGoBelow(c *Cgroup) (cgroups int) {
	for i := range c.held {
		t.letGo(c, i)
	}
	c.held = nil
	for _, child := range c.children {
		cgroups += t.letGoBelow(child)
	}
	return cgroups + 1
}

func lacksDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// holdFewer makes room when descriptors have run out: it lets go of all, and from then on
// holds half as many.
func (t *Tree) holdFewer() {
	t.holding.Lock()
	defer t.holding.Unlock()
	if held := t.HeldFiles(); held > 0 {
		t.maxHeld = held / 2
		t.letGoBelow(t.root)
	}
}

// spareFiles returns how many descriptors can be held, and leave enough for all else.
func spareFiles() int {
	const reserved = 256
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return max(int(min(limit.Cur, math.MaxInt32))-reserved, 0)
}
