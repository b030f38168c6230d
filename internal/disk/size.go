package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/background"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/node"
)

const (
	// idleInterval is how often a directory that no running container has is measured, after the first time.
	idleInterval = 15 * time.Minute
	// stepLength is how long a walk runs before another gets its turn.
	stepLength = 20 * time.Millisecond
	// firstRound is how long after the first scrape a directory's first walk is exempt from the budget.
	// Somebody waits for those. It spans three of the slowest scrapes, which a store's items need.
	firstRound = 15 * time.Minute
	// missingAfter is how long a size may be unknown before scrapes count as incomplete.
	missingAfter = 10 * time.Minute
)

// spareBuffers lets the walks, of which each disk runs one step at a time, share their buffers.
var spareBuffers = sync.Pool{New: func() any { return new(kernelfile.Buffer) }}

// content is a tree whose size is measured once, however many containers use it.
type content struct {
	tree
	// size has an unknown value for a directory that is gone, and for logs without a file.
	size background.Measurement[cgroupfs.Value]
	// unused is set once nothing has it, which ends its walk.
	unused atomic.Bool
	// writtenUntil is the end of the last run that had it as a volume, or nil. No scrape need have seen that run.
	writtenUntil atomic.Pointer[time.Time]

	// pendingSince is zero unless the last survey lacked its size. Only surveys use it and isReported.
	pendingSince time.Time
	isReported   bool
}

// Survey gives the sizes of one scrape, and starts the walks that are due. A size stays until the
// next one is there. Surveys of one monitor must not overlap.
type Survey struct {
	monitor *Monitor
	now     time.Time
	// Oldest is when the oldest size that can change was measured. It is zero if there is none.
	Oldest time.Time
	// IsIncomplete is true if a size has been unknown for long.
	IsIncomplete bool
}

// Survey begins one.
func (m *Monitor) Survey(now time.Time) Survey {
	if m.firstSurveyAt.IsZero() {
		m.firstSurveyAt = now
	}
	return Survey{monitor: m, now: now}
}

// Measure sets what a directory's own files take.
func (s *Survey) Measure(d *Measured) {
	switch {
	case d.Directory == nil:
	case d.isWhole && d.Usage != nil:
		d.Size = cgroupfs.Known(d.Usage.Used)
	case d.isWhole:
		d.IsPending = true
	case d.content != nil:
		d.Size, d.IsPending = s.sizeOf(d.Directory)
	}
}

func (s *Survey) sizeOf(d *Directory) (size cgroupfs.Value, isPending bool) {
	c := d.content
	last := c.size.Last()
	isSinceIdle := last.IsKnown && !d.idleSince.IsZero() && !last.AskedAt.Before(d.idleSince)
	if until := c.writtenUntil.Load(); until != nil && last.AskedAt.Before(*until) {
		isSinceIdle = false
	}
	if isSinceIdle && d.isFixed {
		return last.Value, false
	}
	interval := background.MinInterval
	if isSinceIdle {
		interval = idleInterval
	}
	if c.size.Due(s.now, interval) && !d.Filesystem.stuck.Load() {
		isAwaited := last.FinishedAt.IsZero() && s.now.Sub(s.monitor.firstSurveyAt) < firstRound
		s.monitor.measure(c, d.Filesystem, isAwaited)
	}
	if !last.IsKnown {
		s.notePending(c, d.Filesystem)
		return cgroupfs.Value{}, true
	}
	c.pendingSince = time.Time{}
	c.isReported = false
	s.noteAge(last.FinishedAt)
	return last.Value, false
}

func (s *Survey) noteAge(measuredAt time.Time) {
	if s.Oldest.IsZero() || measuredAt.Before(s.Oldest) {
		s.Oldest = measuredAt
	}
}

func (s *Survey) notePending(c *content, f *Filesystem) {
	if c.pendingSince.IsZero() {
		c.pendingSince = s.now
	}
	if s.now.Sub(c.pendingSince) < missingAfter {
		return
	}
	s.IsIncomplete = true
	if !c.isReported {
		c.isReported = true
		s.monitor.faults.Record(faults.StaleSize, "Scrapes are incomplete: a directory has no size after 10 minutes; its walks fail, its disk is slow, or it is very large",
			fmt.Errorf("%s on %s", c.dir, f.Device))
	}
}

// noteEndedRuns has the volumes walked again that containers have had and given up, as a job's that removes itself.
func (m *Monitor) noteEndedRuns(view *node.Snapshot) {
	for _, run := range view.Ended() {
		for _, volume := range run.Record.Volumes {
			c := m.contents[tree{dir: volume.Source, owner: host.UID(run.Record.UID)}]
			if c == nil {
				continue
			}
			if until := c.writtenUntil.Load(); until == nil || until.Before(run.EndedAt) {
				c.writtenUntil.Store(new(run.EndedAt))
			}
		}
	}
}

// measure queues a walk of c behind the others on its disk.
func (m *Monitor) measure(c *content, f *Filesystem, isAwaited bool) {
	w := &walk{tree: c.tree, rootfs: m.paths.Rootfs, filesystem: f}
	var err error
	step := func(context.Context) (done bool) {
		if c.unused.Load() {
			err = fs.ErrNotExist
			return true
		}
		buffer, _ := spareBuffers.Get().(*kernelfile.Buffer)
		defer spareBuffers.Put(buffer)
		done, err = w.step(stepLength, buffer)
		return done
	}
	result := func() (cgroupfs.Value, bool) {
		switch {
		case errors.Is(err, fs.ErrNotExist), kernelfile.IsGone(err), err == nil && c.filesOnly && w.files == 0:
			return cgroupfs.Value{}, true
		case err != nil:
			m.reportWalk(err)
			return cgroupfs.Value{}, false
		}
		return cgroupfs.Known(w.size), true
	}
	c.size.MeasureInSteps(m.walks, background.Work{Queue: f.Device, IsExempt: isAwaited, Step: step}, result)
}

func (m *Monitor) reportWalk(err error) {
	if errors.Is(err, errLimit) {
		m.faults.Record(faults.Limit, "A layer or a volume cannot be measured", err)
		return
	}
	m.faults.Record(faults.OfRead(err), "Cannot measure images, layers, logs and volumes; that takes the host's root with its mounts, and CAP_DAC_READ_SEARCH", err)
}
