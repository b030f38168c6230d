package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/internal/background"
	"container_exporter/internal/faults"
	"container_exporter/internal/host/kernelfile"
)

const (
	// stoppedInterval is how often a stopped container's files are measured, after the first time.
	stoppedInterval = 15 * time.Minute
	// stepLength is how long a walk runs before another gets its turn.
	stepLength = 20 * time.Millisecond
	// maxPendingWalks bounds the memory of the walks that wait. Others are queued by a later scrape.
	maxPendingWalks = 4096
)

// spareBuffers lets the walks, of which each disk runs one step at a time, share their buffers.
var spareBuffers = sync.Pool{New: func() any { return new(walkBuffers) }}

// content is a tree whose size is measured once, however many containers use it.
type content struct {
	tree
	size background.Measurement[uint64]
	// unused is set once no container has it, which ends its walk.
	unused atomic.Bool
}

// Size returns what a directory's own files take, in bytes. It starts a new measurement in the
// background if one is due.
func (m *Monitor) Size(d *Directory, now time.Time) (uint64, bool) {
	if d.isWhole {
		if usage := d.Filesystem.Usage(); usage != nil {
			return usage.Used, true
		}
	}
	c := d.content
	if c == nil {
		return 0, false
	}
	interval := background.MinInterval
	if !d.stoppedAt.IsZero() && c.size.FinishedAt().After(d.stoppedAt) {
		interval = stoppedInterval
	}
	if c.size.Due(now, interval) && !d.Filesystem.stuck.Load() && m.walks.Pending() < maxPendingWalks {
		m.measure(c, d.Filesystem)
	}
	if c.size.BecameOverdue(now, interval) {
		m.faults.Record(faults.StaleSize, "A size is left out until it has been measured again; its disk is slow, or the directories are very large",
			fmt.Errorf("%s on %s", c.dir, d.Filesystem.Device))
	}
	return c.size.Get(now, interval)
}

// measure queues a walk of c behind the others on its disk.
func (m *Monitor) measure(c *content, f *Filesystem) {
	w := &walk{tree: c.tree, rootfs: m.paths.Rootfs, filesystem: f}
	var err error
	step := func(context.Context) (done bool) {
		if c.unused.Load() {
			err = fs.ErrNotExist
			return true
		}
		buffers, _ := spareBuffers.Get().(*walkBuffers)
		defer spareBuffers.Put(buffers)
		done, err = w.step(stepLength, buffers)
		return done
	}
	result := func() (uint64, bool) {
		m.reportWalk(err)
		return w.size, err == nil && (!c.filesOnly || w.files > 0)
	}
	c.size.MeasureInSteps(m.walks, f.Device, step, result)
}

func (m *Monitor) reportWalk(err error) {
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), kernelfile.IsGone(err):
	case errors.Is(err, errLimit):
		m.faults.Record(faults.Limit, "A layer or a volume cannot be measured", err)
	default:
		m.faults.Record(faults.OfRead(err), "Cannot measure layers, logs and volumes; that takes the host's root with its mounts, and CAP_DAC_READ_SEARCH", err)
	}
}
