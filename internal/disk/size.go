package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
)

// stoppedInterval is how often a stopped container's files are measured, after the first time.
const stoppedInterval = 15 * time.Minute

// content is a tree whose size is measured once, however many containers use it.
type content struct {
	tree
	size host.Measurement[uint64]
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
	interval := host.MinInterval
	if !d.stoppedAt.IsZero() && c.size.FinishedAt().After(d.stoppedAt) {
		interval = stoppedInterval
	}
	if c.size.Due(now, interval) && !d.Filesystem.stuck.Load() && !m.walks.isFull() {
		m.measure(c, d.Filesystem)
	}
	if c.size.BecameOverdue(now, interval) {
		m.faults.Record(faults.StaleSize, "A size is left out until it has been measured again; its disk is slow, or the directories are very large",
			fmt.Errorf("%s on %s", c.dir, d.Filesystem.Device))
	}
	return c.size.Get(now, interval)
}

func (m *Monitor) measure(c *content, f *Filesystem) {
	w, began := &walk{tree: c.tree, rootfs: m.paths.Rootfs, filesystem: f}, time.Now()
	var err error
	c.size.Begin()
	m.walks.add(f.Device, &job{
		step: func(buffers *[maxDepth + 1]kernelfile.Buffer) (done bool) {
			if c.unused.Load() {
				err = fs.ErrNotExist
				return true
			}
			done, err = w.step(stepLength, buffers)
			return done
		},
		finish: func(busy time.Duration) {
			m.reportWalk(err)
			// A large tree takes as long again next time, when it shares the time with the others.
			rest := max(dutyFactor*busy, min(time.Since(began), 10*dutyFactor*busy))
			c.size.Finish(w.size, err == nil && (!c.filesOnly || w.files > 0), rest)
		},
	})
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
