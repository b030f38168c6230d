// Package lifecycle follows the runs of containers, and says how each ended and why a container
// is unwell. Its only evidence is the runtime's record and the container's own cgroup, which it
// reads once more at the moment of exit, before the runtime removes it.
package lifecycle

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// Kernel is what a [Tracker] needs of the machine.
type Kernel interface {
	// Find returns the cgroup that a container has now, or nil.
	Find(c *node.Container) Cgroup
	// Watch calls exited once the main process has exited. It returns nil if it cannot.
	Watch(cgroup Cgroup, pid int, exited func()) (stop func())
}

// Cgroup is a [cgroupfs.Handle].
type Cgroup interface {
	Path() string
	ID() uint64
	Created() time.Time
	EventsFile() string
	Read() cgroupfs.Usage
}

// rereadDelay is when a cgroup is read again after an OOM event, which v1 sends before it kills.
const rereadDelay = 250 * time.Millisecond

// Tracker follows the runs of all containers. It is safe for concurrent use, and holds no lock
// while it calls the kernel.
type Tracker struct {
	kernel Kernel
	doubt  func(node.Key)

	mu         sync.Mutex
	containers map[node.Key]*container
	lastID     RunID
	prunedAt   time.Time
	view       *View // nil once something has changed
}

// NewTracker returns a tracker that reads nothing if kernel is nil. It calls doubt for a container
// whose process has exited, if its runtime does not report that.
func NewTracker(kernel Kernel, doubt func(node.Key)) *Tracker {
	return &Tracker{kernel: kernel, doubt: doubt, containers: map[node.Key]*container{}}
}

// Changed is the tracker's watcher of the inventory. containerd's records of a Docker container
// come sooner than Docker's, so they start the readings, but only Docker's describe the run.
func (t *Tracker) Changed(change node.Change) {
	c := change.After
	key := keyOf(cmp.Or(c, change.Before), change.Twin)
	if c == nil {
		t.update(key, func(h *container) { h.removed(change.Twin) })
		return
	}
	before := cmp.Or(change.Before, &node.Container{})
	if c.Exit != nil && (before.Exit == nil || !before.Exit.At.Equal(c.Exit.At)) && !c.Exit.NotStarted {
		t.exited(key, c, change.Twin)
	}
	if c.State == node.Running || c.PID != 0 {
		t.started(key, c, change.Twin)
	}
	var notified *run
	t.update(key, func(h *container) {
		if !change.Twin {
			h.describe(c)
		}
		if !c.OOMAt.Equal(before.OOMAt) {
			notified = h.noteOOMEvent(c.OOMAt)
		}
	})
	if notified != nil {
		t.read(notified, false)
		time.AfterFunc(rereadDelay, func() { t.read(notified, false) })
	}
}

// started makes sure that a container's task has a run, a first reading and a watch.
func (t *Tracker) started(key node.Key, c *node.Container, twin bool) {
	var r *run
	t.update(key, func(h *container) { r = h.runOfTask(c.PID) })
	if r == nil {
		found := t.find(c)
		t.update(key, func(h *container) { r = h.start(found, c.PID, twin, t.newRun) })
		if r == nil || found == nil {
			return
		}
		t.read(r, false)
	}
	var cgroup Cgroup
	t.update(key, func(*container) {
		if r.stopWatch == nil && r.doneAt.IsZero() {
			cgroup = r.cgroup
		}
	})
	if cgroup == nil {
		return
	}
	if stop := t.kernel.Watch(cgroup, c.PID, func() { t.processExited(key, r) }); stop != nil {
		t.update(key, func(*container) {
			if r.stopWatch == nil && r.doneAt.IsZero() {
				r.stopWatch, stop = stop, nil
			}
		})
		if stop != nil {
			stop()
		}
	}
}

// processExited takes the final reading, and has the runtime asked if it stays silent.
func (t *Tracker) processExited(key node.Key, r *run) {
	t.read(r, true)
	for _, delay := range [...]time.Duration{time.Second, 5 * time.Second} {
		time.AfterFunc(delay, func() {
			t.mu.Lock()
			isSilent := r.awaitsExit()
			t.mu.Unlock()
			if isSilent {
				t.doubt(key)
			}
		})
	}
}

// exited takes the final reading, unless the kernel woke us for it before the runtime did.
func (t *Tracker) exited(key node.Key, c *node.Container, twin bool) {
	var r *run
	var hasCgroup bool
	t.update(key, func(h *container) {
		r = h.end(c.Exit, twin, t.newRun)
		hasCgroup = r.cgroup != nil
	})
	if !hasCgroup { // We missed its start, but its cgroup may still be there.
		if found := t.find(c); found != nil && !found.Created().After(c.Exit.At) {
			t.update(key, func(h *container) { h.assign(r, found) })
		}
	}
	t.read(r, true)
}

// Reread reads a run's count of OOM kills now, and returns it. Call it on seeing that the
// count has changed: the runtime does not report every kill, and its time is evidence.
func (t *Tracker) Reread(of *Run) cgroupfs.Value {
	var r *run
	t.update(keyOf(of.Container, false), func(h *container) { r = h.byID(of.ID) })
	if r == nil {
		return of.Kills()
	}
	t.read(r, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.Kills()
}

func (t *Tracker) find(c *node.Container) Cgroup {
	if t.kernel == nil {
		return nil
	}
	return t.kernel.Find(c)
}

// read reads a run's cgroup. final is true once it has exited.
func (t *Tracker) read(r *run, final bool) {
	t.mu.Lock()
	cgroup, isComplete := r.cgroup, r.Final.isComplete()
	t.mu.Unlock()
	var usage cgroupfs.Usage
	now := time.Now()
	if cgroup != nil && !isComplete {
		usage = cgroup.Read()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.noteReading(usage, final, now)
	t.view = nil
}

// update changes a container's runs under the lock, and then ends the watches that are done.
func (t *Tracker) update(key node.Key, change func(*container)) {
	t.mu.Lock()
	h := cmp.Or(t.containers[key], &container{})
	t.containers[key], t.view = h, nil
	change(h)
	var stops []func()
	for _, r := range h.runs {
		if r.stopWatch != nil && !r.doneAt.IsZero() {
			stops, r.stopWatch = append(stops, r.stopWatch), nil
		}
	}
	t.prune()
	t.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
}

func (t *Tracker) newRun() *run {
	t.lastID++
	return &run{Run: Run{ID: t.lastID, Since: time.Now()}}
}

// prune forgets the runs that ended long ago, or are too many. It keeps the last exit of each
// container that its runtime still has.
func (t *Tracker) prune() {
	if time.Since(t.prunedAt) < time.Second {
		return
	}
	t.prunedAt = time.Now()
	// Each namespace is counted apart, so that no user can push out another's runs.
	times := map[string][]time.Time{}
	for key, h := range t.containers {
		for _, r := range h.runs {
			if h.mayForget(r) {
				times[key.Namespace] = append(times[key.Namespace], r.doneAt)
			}
		}
	}
	for _, done := range times {
		slices.SortFunc(done, time.Time.Compare)
	}
	for key, h := range t.containers {
		cutoff := t.prunedAt.Add(-node.Afterlife - time.Minute) // A run must outlast its condition.
		if done := times[key.Namespace]; len(done) > node.MaxEnded && done[len(done)-node.MaxEnded].After(cutoff) {
			cutoff = done[len(done)-node.MaxEnded]
		}
		before := len(h.runs)
		if h.runs = slices.DeleteFunc(h.runs, func(r *run) bool { return h.mayForget(r) && r.doneAt.Before(cutoff) }); len(h.runs) < before {
			t.view = nil
		}
		if len(h.runs) == 0 {
			delete(t.containers, key)
		}
	}
}

// View returns the present state. It is the same pointer for as long as nothing changes.
func (t *Tracker) View() *View {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.prune(); t.view != nil {
		return t.view
	}
	t.view = &View{runs: make(map[node.Key][]*Run, len(t.containers))}
	for key, h := range t.containers {
		for _, r := range h.runs {
			if r.Container == nil {
				continue
			}
			snapshot := r.Run
			if t.view.runs[key] = append(t.view.runs[key], &snapshot); !r.EndedAt.IsZero() {
				t.view.ended = append(t.view.ended, &snapshot)
			}
		}
	}
	return t.view
}
