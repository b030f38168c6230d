package lifecycle

import (
	"path"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/inventory"
)

const (
	// noticeWindow is how far a runtime's notice and an exit may be apart and be one event.
	// Freeing a large process's memory takes seconds.
	noticeWindow = 10 * time.Second
	// noticeLag is how much earlier than the notice the kernel's count may be seen to rise.
	noticeLag = time.Second
)

// run is one life of a container's main process, from its start to its exit.
type run struct {
	// container is its last record while it ran, which has the labels that it was served with.
	container *inventory.Container
	cgroup    string
	// seen is the time of the last scrape that found its cgroup.
	seen time.Time

	// counted is the highest count read from its cgroup, and rose is when that was first read.
	counted cgroupfs.Value
	rose    time.Time
	// notice is when the runtime last told of a lack of memory, and noticedBefore that it had earlier.
	notice        time.Time
	noticedBefore bool
	// traced tells that its parent's count, or the machine's, has a kill that only it can explain.
	traced bool
	// lingered tells that its cgroup outlived it, and reckoned that the parent's count has been
	// matched against it since its cgroup went.
	lingered, reckoned bool

	ended time.Time
	exit  *inventory.Exit // Nil also if it ended unseen.

	// previous is the run before it in the same series, and carried the kills of all before that.
	previous  *run
	carried   uint64
	continued bool
}

func (r *run) parent() string { return path.Dir(r.cgroup) }

// note takes a count read from the run's cgroup, and returns by how much it rose.
func (r *run) note(count cgroupfs.Value, now time.Time) uint64 {
	n, ok := count.Get()
	before, had := r.counted.Get()
	if !ok || had && n <= before {
		return 0
	}
	r.counted = count
	if n > before {
		r.rose = now
	}
	return n - before
}

// takeNotice counts notices that come close together as one, as two runtimes may each send it.
func (r *run) takeNotice(at time.Time) {
	if at.Sub(r.notice) > noticeLag {
		r.notice, r.noticedBefore = at, !r.notice.IsZero()
	}
}

// noticeUnread tells whether the last notice is of a kill that no read has shown.
func (r *run) noticeUnread() bool {
	lag := noticeWindow
	if r.noticedBefore { // An earlier rise is then the earlier notice's.
		lag = noticeLag
	}
	return !r.notice.IsZero() && r.rose.Before(r.notice.Add(-lag))
}

func (r *run) isNearExit(t time.Time) bool { return r.exit.At.Sub(t).Abs() < noticeWindow }

// stoppedByHand needs Docker: with containerd, that a stop was requested is only a guess.
func (r *run) stoppedByHand() bool {
	return r.exit.Requested && r.container.Runtime == inventory.Docker
}

// unreadKill tells whether a kill ended the run that its cgroup went too soon to show.
func (r *run) unreadKill() bool {
	if r.exit == nil || r.stoppedByHand() {
		return false
	}
	counted, _ := r.counted.Get()
	// The runtime's verdict stays on after any kill, so it is news only if none is counted.
	verdict := r.exit.OOMKilled && counted == 0
	return r.isNearExit(r.notice) && r.noticeUnread() || r.exit.Killed() && r.traced || verdict
}

// endedByKill tells whether a lack of memory is why the run ended.
func (r *run) endedByKill() bool {
	if r.exit == nil || r.exit.Code == 0 || r.stoppedByHand() {
		return false
	}
	return r.unreadKill() || r.isNearExit(r.notice) || r.exit.Killed() && r.isNearExit(r.rose)
}

// kills returns the count of the run's series.
func (r *run) kills() cgroupfs.Value {
	n, known := r.counted.Get()
	n += r.carried
	if r.unreadKill() {
		n++
	}
	if r.previous != nil {
		earlier, _ := r.previous.kills().Get()
		n += earlier
	}
	if !known && n == 0 {
		return cgroupfs.Value{}
	}
	return cgroupfs.Known(n)
}

// continueFrom makes r carry on the count of an ended run, so that their series does not dip.
func (r *run) continueFrom(previous *run) {
	if earlier := previous.previous; earlier != nil {
		kills, _ := earlier.kills().Get()
		previous.previous, previous.carried = nil, previous.carried+kills
	}
	r.previous, previous.continued = previous, true
}

// lastSeen is when the run is last known to have lived.
func (r *run) lastSeen() time.Time {
	switch {
	case r.exit != nil && r.exit.At.After(r.seen):
		return r.exit.At
	case r.seen.IsZero() && r.previous != nil:
		return r.previous.lastSeen()
	}
	return r.seen
}
