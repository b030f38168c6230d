package cgroupfs

import (
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// heldFiles counts the files that a tree and its meters hold open. It is safe for concurrent use.
type heldFiles struct{ count, limit atomic.Int64 }

// add counts one more file, or returns false if the limit is reached.
func (h *heldFiles) add() bool {
	for {
		count := h.count.Load()
		if count >= h.limit.Load() {
			return false
		}
		if h.count.CompareAndSwap(count, count+1) {
			return true
		}
	}
}

// close closes a file that was counted, unless it is closed.
func (h *heldFiles) close(fd *kernelfile.FD) {
	if *fd != kernelfile.Closed {
		fd.Close()
		h.count.Add(-1)
	}
}

// HeldFiles returns how many files the tree and its meters hold open.
func (t *Tree) HeldFiles() int { return int(t.held.count.Load()) }

// hold keeps fd open as the cgroup's file number i. It returns false if the limit is reached.
func (t *Tree) hold(c *Cgroup, i int, fd kernelfile.FD) bool {
	if !t.held.add() {
		return false
	}
	if c.held == nil {
		c.held = slices.Repeat([]kernelfile.FD{kernelfile.Closed}, len(t.files))
	}
	c.held[i] = fd
	return true
}

func (t *Tree) closeFile(c *Cgroup, i int) {
	if c.held != nil {
		t.held.close(&c.held[i])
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

// halveHeldLimit closes the tree's files and halves the limit. Descriptors can run out in spite of
// the budget: the machine has a limit too, and the process's can be lowered while it runs.
func (t *Tree) halveHeldLimit() {
	t.heldMu.Lock()
	defer t.heldMu.Unlock()
	if held := t.held.count.Load(); held > 0 {
		t.held.limit.Store(held / 2)
		t.root.each(t.closeFiles)
	}
}
