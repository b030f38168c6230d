package lifecycle

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/inventory"
)

// Kernel reads the kernel's counts: two as a [cgroupfs.FS] does, and the whole machine's.
type Kernel interface {
	OOMKills(cgroup string) cgroupfs.Value
	OOMKillsOfRemoved(parent string) cgroupfs.Value
	MachineOOMKills() (uint64, bool)
}

// Blind is a [Kernel] that reads nothing, for a ledger that only has to know who ran when.
type Blind struct{}

// OOMKills is unknown.
func (Blind) OOMKills(string) cgroupfs.Value { return cgroupfs.Value{} }

// OOMKillsOfRemoved is unknown.
func (Blind) OOMKillsOfRemoved(string) cgroupfs.Value { return cgroupfs.Value{} }

// MachineOOMKills is unknown.
func (Blind) MachineOOMKills() (uint64, bool) { return 0, false }

// SeriesFunc returns a text that is equal for containers that are served under the same labels.
type SeriesFunc func(c *inventory.Container, cgroup string) string

// secondLook is when a cgroup is read again after a notice, which v1 sends before it kills.
const secondLook = 200 * time.Millisecond

// Ledger follows the runs of all containers. It is safe for concurrent use.
type Ledger struct {
	kernel Kernel
	series SeriesFunc

	mu      sync.Mutex
	running map[inventory.Key]*run
	// ended holds the runs of the last few minutes, the oldest first.
	ended []*run
	// last holds each container's last ended run, for as long as its runtime has the container.
	last map[inventory.Key]*run
	// removedKills holds what OOMKillsOfRemoved last gave for each parent.
	removedKills map[string]uint64
	// explained counts every kill that was laid to some run.
	explained uint64
	// starts holds the counts from just before each container of the last few seconds started.
	starts map[inventory.Key]start
}

// NewLedger returns an empty ledger.
func NewLedger(kernel Kernel, series SeriesFunc) *Ledger {
	return &Ledger{
		kernel: kernel, series: series,
		running: map[inventory.Key]*run{}, last: map[inventory.Key]*run{},
		removedKills: map[string]uint64{}, starts: map[inventory.Key]start{},
	}
}

// Changed is the ledger's watcher of the inventory.
func (l *Ledger) Changed(change inventory.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch {
	case change.Twin:
		l.twinChanged(change, now)
	case change.After == nil:
		key := change.Before.Key()
		l.end(l.running[key], nil, now)
		delete(l.last, key)
	default:
		l.recordChanged(change, now)
	}
	l.forgetOld(now)
}

func hasNewExit(c inventory.Change) bool {
	return c.After.Exit != nil && (c.Before == nil || c.Before.Exit == nil || !c.Before.Exit.At.Equal(c.After.Exit.At))
}

func hasNewNotice(c inventory.Change) bool {
	return !c.After.OOMAt.IsZero() && (c.Before == nil || !c.Before.OOMAt.Equal(c.After.OOMAt))
}

// twinChanged takes what containerd tells of a Docker container: a notice that Docker may
// drop, and an exit while the cgroup may still be there.
func (l *Ledger) twinChanged(change inventory.Change, now time.Time) {
	if change.After == nil {
		return
	}
	key := inventory.Key{Runtime: inventory.Docker, ID: change.After.ID}
	if change.Before == nil || change.Before.State != inventory.Running && change.After.Exit == nil {
		l.markStart(key, now)
	}
	switch r := l.running[key]; {
	case r == nil:
	case hasNewNotice(change):
		l.takeNotice(r, change.After.OOMAt, now)
	case hasNewExit(change):
		l.read(r, now)
	}
}

func (l *Ledger) recordChanged(change inventory.Change, now time.Time) {
	after, key := change.After, change.After.Key()
	isRunning, exited := after.State == inventory.Running, hasNewExit(change)
	r := l.running[key]
	if r == nil && exited && (change.Before != nil || !isRunning) && after.Exit.Message == "" {
		r = l.begin(change, now) // It lived and died unseen.
	}
	if subject := cmp.Or(r, l.last[key]); subject != nil && hasNewNotice(change) {
		l.takeNotice(subject, after.OOMAt, now) // It can come after the exit.
	}
	switch {
	case r == nil:
	case exited:
		l.end(r, after.Exit, now)
	case !isRunning, after.PID != r.container.PID && r.container.PID != 0:
		l.end(r, nil, now)
	default:
		r.container = after
	}
	if last := l.last[key]; last != nil && !isRunning && after.Exit != nil &&
		(last.exit == nil && exited || last.exit != nil && last.exit.At.Equal(after.Exit.At)) {
		last.exit = after.Exit // A runtime may tell how a run ended only afterwards.
	}
	if l.running[key] == nil && after.State != inventory.Exited {
		l.markStart(key, now)
	}
	if l.running[key] == nil && isRunning {
		l.begin(change, now)
	}
}

func (l *Ledger) begin(change inventory.Change, now time.Time) *run {
	c := change.After
	r := &run{container: c, cgroup: l.cgroupOf(c)}
	l.running[c.Key()] = r
	if c.Runtime == inventory.Docker { // Until Docker answered, containerd's record stood in for it.
		twin := inventory.Key{Runtime: inventory.Containerd, Namespace: inventory.DockerNamespace, ID: c.ID}
		delete(l.running, twin)
		delete(l.last, twin)
	}
	if r.cgroup == "" {
		return r
	}
	for _, earlier := range slices.Backward(l.ended) {
		if earlier.cgroup == r.cgroup && !earlier.continued && l.series(earlier.container, r.cgroup) == l.series(c, r.cgroup) {
			r.continueFrom(earlier)
			break
		}
	}
	l.read(r, now)
	if change.Before == nil && now.Sub(c.CreatedAt) > noticeWindow {
		r.rose = time.Time{} // Whatever it counts may be from long ago.
		r.reckoned = c.State != inventory.Running
		if _, hasBaseline := l.removedKills[r.parent()]; hasBaseline {
			return r // A listing would otherwise read all siblings for each of them.
		}
	}
	l.reckon(r.parent())
	return r
}

// read reads the count of a run's cgroup, and tells whether that is still there.
func (l *Ledger) read(r *run, now time.Time) bool {
	if r.cgroup == "" {
		return false
	}
	count := l.kernel.OOMKills(r.cgroup)
	l.explained += r.note(count, now)
	return count.IsKnown()
}

// cgroupOf returns where a scrape last found the container, or else where it should be.
func (l *Ledger) cgroupOf(c *inventory.Container) string {
	for _, r := range [...]*run{l.running[c.Key()], l.last[c.Key()]} {
		if r != nil && r.cgroup != "" {
			return r.cgroup
		}
	}
	if i := slices.IndexFunc(c.Cgroups, path.IsAbs); i >= 0 {
		return c.Cgroups[i]
	}
	return ""
}

func (l *Ledger) takeNotice(r *run, at, now time.Time) {
	r.takeNotice(at)
	if !r.ended.IsZero() || !l.read(r, now) {
		return
	}
	time.AfterFunc(secondLook, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if r.ended.IsZero() {
			l.read(r, time.Now())
		}
	})
}

func (l *Ledger) end(r *run, exit *inventory.Exit, now time.Time) {
	if r == nil {
		return
	}
	r.exit, r.ended, r.lingered = exit, now, l.read(r, now)
	if r.cgroup != "" && !r.reckoned {
		l.reckon(r.parent())
		r.reckoned = r.reckoned || !r.lingered
	}
	l.reckonMachine(r, now)
	key := r.container.Key()
	delete(l.running, key)
	l.last[key] = r
	if now.Sub(r.lastSeen()) <= inventory.Afterlife {
		l.ended = append(l.ended, r)
	}
}

func (l *Ledger) forgetOld(now time.Time) {
	maps.DeleteFunc(l.starts, func(_ inventory.Key, s start) bool { return now.Sub(s.at) > youth })
	before := len(l.ended)
	l.ended = slices.Delete(l.ended, 0, max(before-inventory.MaxEnded, 0))
	l.ended = slices.DeleteFunc(l.ended, func(r *run) bool { return now.Sub(r.lastSeen()) > inventory.Afterlife })
	if len(l.ended) == before || len(l.removedKills) == 0 {
		return
	}
	inUse := map[string]bool{}
	for _, r := range l.running {
		inUse[r.parent()] = true
	}
	maps.DeleteFunc(l.removedKills, func(parent string, _ uint64) bool { return !inUse[parent] })
}
