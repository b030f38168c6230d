package lifecycle

import (
	"cmp"
	"path"
	"slices"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// container holds the runs of one container, the oldest first. The tracker's lock guards it.
type container struct {
	runs []*run
	// lastExited is kept for as long as the runtime has the container.
	lastExited *run
}

// run is a [Run] that can still change.
type run struct {
	Run

	cgroup Cgroup // nil until it is found
	pid    int
	// startedAt is from the record of its exit, which for a Docker container may be containerd's.
	startedAt time.Time
	stopWatch func()
	// killsBelow has the highest count of each sub-cgroup, which may since have been removed.
	killsBelow map[string]uint64
	// doneAt is when it was known to be over, and superseded is true if no exit will come for it.
	doneAt     time.Time
	superseded bool
}

func (r *run) awaitsExit() bool { return r.Exit == nil && !r.superseded }

func (r *run) beganAfter(t time.Time) bool {
	if r.cgroup != nil {
		return r.Since.After(t)
	}
	// The record of a start can be a little later than the exit of an instant container.
	return r.startedAt.After(t) && r.EndedAt.After(t)
}

func (r *run) supersede() {
	if r.awaitsExit() {
		r.superseded = true
	}
	r.doneAt = cmp.Or(r.doneAt, time.Now())
}

// current returns the last run, if no exit was recorded for it.
func (h *container) current() *run {
	if last := len(h.runs) - 1; last >= 0 && h.runs[last].awaitsExit() {
		return h.runs[last]
	}
	return nil
}

func (h *container) byID(id RunID) *run {
	if i := slices.IndexFunc(h.runs, func(r *run) bool { return r.ID == id }); i >= 0 {
		return h.runs[i]
	}
	return nil
}

func (h *container) mayForget(r *run) bool {
	return !r.doneAt.IsZero() && r.stopWatch == nil && r != h.lastExited
}

// runOfTask returns the current run if it has its cgroup and is certainly that task's.
func (h *container) runOfTask(pid int) *run {
	if r := h.current(); r != nil && r.cgroup != nil && pid != 0 && r.pid == pid {
		return r
	}
	return nil
}

// start returns the run of a task, whose cgroup is found. A new cgroup is a new run.
func (h *container) start(found Cgroup, pid int, twin bool, newRun func() *run) *run {
	r := h.current()
	isNew := r == nil
	switch {
	case found == nil && twin:
		return nil
	case isNew:
	case r.cgroup == nil && found != nil && !r.EndedAt.IsZero():
		isNew = found.Created().After(r.EndedAt)
	case r.cgroup == nil:
		isNew = r.pid != 0 && pid != 0 && r.pid != pid
	case found != nil:
		isNew = r.cgroup.ID() != found.ID()
	}
	if isNew {
		if r != nil {
			r.doneAt = cmp.Or(r.doneAt, time.Now())
		}
		r = newRun()
		h.runs = append(h.runs, r)
	}
	r.pid = cmp.Or(r.pid, pid)
	h.assign(r, found)
	return r
}

// assign gives a run its cgroup, unless that is another run's, whose kills would count twice.
func (h *container) assign(r *run, found Cgroup) {
	isTaken := func(other *run) bool {
		return other.cgroup != nil && other.cgroup.ID() == found.ID() && other.Since.Equal(found.Created())
	}
	if found != nil && r.cgroup == nil && !slices.ContainsFunc(h.runs, isTaken) {
		r.cgroup, r.Cgroup, r.Since = found, found.Path(), found.Created()
	}
}

// end returns the run that an exit is of. We may already know of a later run, or have missed
// this one.
func (h *container) end(exit *node.Exit, twin bool, newRun func() *run) *run {
	i := len(h.runs)
	for i > 0 && h.runs[i-1].beganAfter(exit.At) {
		i--
	}
	if i == 0 || !h.runs[i-1].endedWith(exit, twin) {
		h.runs, i = slices.Insert(h.runs, i, newRun()), i+1
	}
	r := h.runs[i-1]
	if r.EndedAt.IsZero() || exit.At.Before(r.EndedAt) && r.Exit == nil {
		r.EndedAt = exit.At
	}
	r.startedAt, r.doneAt = cmp.Or(r.startedAt, exit.StartedAt), cmp.Or(r.doneAt, time.Now())
	if !twin {
		r.Exit, h.lastExited = exit, r
		for _, earlier := range h.runs[:i-1] {
			earlier.supersede()
		}
	}
	return r
}

// endedWith tells whether an exit can be this run's, and not that of a later run that we missed.
func (r *run) endedWith(exit *node.Exit, twin bool) bool {
	delay := time.Second
	if exit.Watched { // Docker sends its event once it has cleaned up.
		delay = 30 * time.Second
	}
	switch {
	case r.superseded:
		return false
	case r.Exit != nil:
		return twin && !exit.At.After(r.Exit.At)
	}
	return r.EndedAt.IsZero() || exit.At.Sub(r.EndedAt) <= delay || !exit.StartedAt.IsZero() && exit.StartedAt.Before(r.EndedAt)
}

// describe takes a record of the runtime that names the container.
func (h *container) describe(c *node.Container) {
	if r := h.lastExited; r != nil && c.Exit != nil && r.Exit.At.Equal(c.Exit.At) {
		r.Exit = c.Exit // The runtime may add to it later.
		if r.Container == nil || r.Cgroup == "" {
			r.setRecord(c)
		}
	}
	switch r := h.current(); {
	case r == nil:
	case c.State == node.Running:
		r.setRecord(c)
	case c.State == node.Unknown && r.Container != nil:
		r.supersede()
	}
}

func (r *run) setRecord(c *node.Container) {
	r.Container = c
	if i := slices.IndexFunc(c.Cgroups, path.IsAbs); i >= 0 && r.cgroup == nil && c.HasCgroup(c.Cgroups[i]) {
		r.Cgroup = c.Cgroups[i]
	}
}

func (h *container) removed(twin bool) {
	for _, r := range h.runs {
		if !twin {
			r.supersede()
			h.lastExited = nil
		} else if r.Container == nil {
			r.doneAt = cmp.Or(r.doneAt, time.Now())
		}
	}
}

// noteOOMEvent returns the run that the event is of, if we know it.
func (h *container) noteOOMEvent(at time.Time) *run {
	for _, r := range slices.Backward(h.runs) {
		switch {
		case r.beganAfter(at):
		case !r.EndedAt.IsZero() && at.Sub(r.EndedAt) > r.killWindow(): // It can come just after the exit.
			return nil
		default:
			if at.After(r.oomEventAt) {
				r.oomEventAt = at
			}
			return r
		}
	}
	return nil
}

func (r *run) noteReading(usage cgroupfs.Usage, final bool, now time.Time) {
	if r.Final.isComplete() {
		return
	}
	if final {
		r.Final.HasKills = r.Final.HasKills || usage.OOMKills.IsKnown()
		r.EndedAt, r.doneAt = cmp.Or(r.EndedAt, now), cmp.Or(r.doneAt, now)
	}
	if final && !usage.HasProcesses { // In a shared PID namespace, others can outlive the main process.
		r.Final.CPU, r.Final.PeakMemory = usage.CPU, usage.PeakMemory
	}
	kills, ok := usage.OOMKills.Get()
	if !ok {
		return
	}
	for cgroup, n := range usage.OOMKillsBelow {
		if r.killsBelow == nil {
			r.killsBelow = map[string]uint64{}
		}
		r.killsBelow[cgroup] = max(r.killsBelow[cgroup], n)
	}
	for _, n := range r.killsBelow {
		kills += n
	}
	if before, known := r.kills.Get(); !known || kills > before {
		r.kills, r.killSeenAt, r.killAfter = cgroupfs.Known(kills), now, r.readAt
	}
	r.readAt = now
}
