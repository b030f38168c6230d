package lifecycle

import (
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// RunID identifies a run within one [Tracker].
type RunID uint64

// Run is one life of a container's main process, and the evidence of how it ended.
type Run struct {
	ID RunID
	// Container is its last record while it ran, or nil if no runtime has said that it did.
	Container *node.Container
	// Cgroup is where its cgroup was found, or else where it should be.
	Cgroup string
	// Since is when its cgroup was created, or else when we first knew of it.
	Since time.Time
	// EndedAt is zero while it runs, and if its end was missed.
	EndedAt time.Time
	// Exit is its runtime's record. It is nil until that comes.
	Exit *node.Exit
	// Final is the reading of its own cgroup after its exit. What was missed is unknown.
	Final Final

	// kills is the highest count that was read, and killSeenAt when that was first read.
	kills      cgroupfs.Value
	killSeenAt time.Time
	// killAfter is the time of the reading before that, or zero, and readAt of the last.
	killAfter, readAt time.Time
	// oomEventAt is when the runtime last reported a lack of memory.
	oomEventAt time.Time
}

// Final is what a run had used when it ended.
type Final struct {
	// CPU is in nanoseconds.
	CPU, PeakMemory cgroupfs.Value
	// HasKills is true if the count of OOM kills is final.
	HasKills bool
}

func (f Final) isComplete() bool { return f.CPU.IsKnown() || f.PeakMemory.IsKnown() }

// Kills returns how many of its processes were killed for lack of memory. If the final reading
// was missed, the kill that ended it counts on the runtime's record.
func (r *Run) Kills() cgroupfs.Value {
	counted, _ := r.kills.Get()
	if r.Container.OOMGroup && counted > 0 {
		// One kill ends the whole run, and the kernel counts its first victim twice: see
		// oom_kill_process in mm/oom_kill.c.
		return cgroupfs.Known(1)
	}
	if r.Final.HasKills || r.Exit == nil || r.Container.IsSandbox() || reasonOf(r.Container, r.Exit, r) != OOMKilled {
		return r.kills
	}
	if counted == 0 || r.EndedAt.Sub(r.killedAt()) > r.killWindow() { // No reading has that kill.
		counted++
	}
	return cgroupfs.Known(counted)
}

// killedAt dates the last kill that was read: by its event, or else by the reading.
func (r *Run) killedAt() time.Time {
	if r.oomEventAt.After(r.killAfter) && r.oomEventAt.Before(r.killSeenAt) {
		return r.oomEventAt
	}
	return r.killSeenAt
}

// Duration returns how long it ran, if its start and its exit are known.
func (r *Run) Duration() (time.Duration, bool) {
	if r.Exit == nil || r.Exit.StartedAt.IsZero() {
		return 0, false
	}
	// A runtime may record the start only after an instant container has ended.
	return max(r.EndedAt.Sub(r.Exit.StartedAt), 0), true
}

// View is the runs at one moment. It never changes, and neither may what it returns.
type View struct {
	runs  map[node.Key][]*Run
	ended []*Run
}

// Last returns a container's latest run, or nil if it never ran.
func (v *View) Last(c *node.Container) *Run {
	if runs := v.runs[keyOf(c, false)]; len(runs) > 0 {
		return runs[len(runs)-1]
	}
	return nil
}

// OfExit returns the run that ended with the container's last exit, or nil.
func (v *View) OfExit(c *node.Container) *Run {
	if c == nil || c.Exit == nil {
		return nil
	}
	for _, r := range v.runs[keyOf(c, false)] {
		if r.Exit != nil && r.Exit.At.Equal(c.Exit.At) {
			return r
		}
	}
	return nil
}

// Ended returns the runs whose end is known, in no order.
func (v *View) Ended() []*Run { return v.ended }

// keyOf gives Docker's and containerd's records of one container the same key.
func keyOf(c *node.Container, twin bool) node.Key {
	if twin || c.Runtime == node.Containerd && c.Namespace == node.DockerNamespace {
		return node.Key{Runtime: node.Docker, ID: c.ID}
	}
	return c.Key()
}
