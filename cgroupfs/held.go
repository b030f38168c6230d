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

// hold keeps fd open as the cgroup's file number i. It returns false if the limit is reached.
func (t *Tree) hold(c *Cgroup, i int, fd kernelfile.FD) bool {
	if t.HeldFiles() >= t.maxHeld {
		return false
	}
	if int(t.held.Add(1)) > t.maxHeld { // Another reader reached the limit first.
		t.held.Add(-1)
		return false
	}
	if c.held == nil {
		c.held = slices.Repeat([]kernelfile.FD{kernelfile.Closed}, len(t.files))
	}
	c.held[i] = fd
	return true
}

func (t *Tree) closeFile(c *Cgroup, i int) {
	if c.held != nil && c.held[i] != kernelfile.Closed {
		c.held[i].Close()
		t.held.Add(-1)
	}
}

func (t *Tree) closeFiles(c *Cgroup) {
	for i := range c.held {
		t.closeFile(c, i)
	}
	c.held = nil
}

func isOutOfFDs(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// halveHeldLimit closes all held files and halves the limit, after descriptors have run out.
func (t *Tree) halveHeldLimit() {
	t.heldMu.Lock()
	defer t.heldMu.Unlock()
	if held := t.HeldFiles(); held > 0 {
		t.maxHeld = held / 2
		t.root.each(t.closeFiles)
	}
}

// spareFiles returns how many files can be held within RLIMIT_NOFILE, less a reserve for other uses.
func spareFiles() int {
	const reserved = 256
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return max(int(min(limit.Cur, math.MaxInt32))-reserved, 0)
}
