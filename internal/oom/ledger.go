// Package oom counts the processes that are killed for memory, even when the kill takes
// the container's cgroup, and the kernel's count, with it.
//
// No one witness is enough. The cgroup's own count is exact, but may be gone within a
// millisecond. The runtime's notice may be lost, come twice, or come before the kill. On
// cgroup v2 the parent's count keeps a trace, but does not say of which child.
package oom

import (
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/inventory"
)

// Kernel reads the kernel's counts. A [cgroupfs.FS] is one.
type Kernel interface {
	OOMKills(cgroup string) cgroupfs.Value
	OOMKillsOfRemoved(parent string) cgroupfs.Value
}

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
}

// NewLedger returns an empty ledger.
func NewLedger(kernel Kernel, series SeriesFunc) *Ledger {
	return &Ledger{
		kernel: kernel, series: series,
		running: map[inventory.Key]*run{}, last: map[inventory.Key]*run{}, removedKills: map[string]uint64{},
	}
}

// Changed is the ledger's watcher of the inventory.
func (l *Ledger) Changed(before, after *inventory.Container) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	defer l.forgetOld(now)
	if after == nil {
		l.end(l.running[before.Key()], nil, now)
		delete(l.last, before.Key())
		return
	}

	key := after.Key()
	isRunning := after.State == inventory.Running
	hasNewExit := after.Exit != nil && (before == nil || before.Exit == nil || !before.Exit.At.Equal(after.Exit.At))
	r := l.running[key]
	if r == nil && hasNewExit && (before != nil || !isRunning) && after.Exit.Message == "" {
		r = l.begin(after, now) // It lived and died unseen.
	}
	if !after.OOMAt.IsZero() && (before == nil || !before.OOMAt.Equal(after.OOMAt)) {
		l.takeNotice(key, after.OOMAt, now)
	}
	switch {
	case r == nil:
	case hasNewExit:
		l.end(r, after.Exit, now)
	case !isRunning, after.PID != r.container.PID && r.container.PID != 0:
		l.end(r, nil, now)
	default:
		r.container = after
	}
	if last := l.last[key]; last != nil && !isRunning && after.Exit != nil &&
		(last.exit == nil && hasNewExit || last.exit != nil && last.exit.At.Equal(after.Exit.At)) {
		last.exit = after.Exit // A runtime may tell how a run ended only afterwards.
	}
	if isRunning && l.running[key] == nil {
		l.begin(after, now)
	}
}

func (l *Ledger) begin(c *inventory.Container, now time.Time) *run {
	r := &run{container: c, cgroup: l.cgroupOf(c)}
	l.running[c.Key()] = r
	if r.cgroup == "" {
		return r
	}
	for _, earlier := range slices.Backward(l.ended) {
		if earlier.cgroup == r.cgroup && !earlier.continued && l.series(earlier.container, r.cgroup) == l.series(c, r.cgroup) {
			r.continueFrom(earlier)
			break
		}
	}
	r.note(l.kernel.OOMKills(r.cgroup), now)
	l.reckon(r.parent())
	return r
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

func (l *Ledger) takeNotice(key inventory.Key, at, now time.Time) {
	r := l.running[key]
	if r == nil {
		if last := l.last[key]; last != nil {
			last.notice = at // It can come after the exit.
		}
		return
	}
	r.notice = at
	if r.cgroup == "" || r.note(l.kernel.OOMKills(r.cgroup), now) {
		return
	}
	time.AfterFunc(secondLook, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if r.ended.IsZero() {
			r.note(l.kernel.OOMKills(r.cgroup), time.Now())
		}
	})
}

func (l *Ledger) end(r *run, exit *inventory.Exit, now time.Time) {
	if r == nil {
		return
	}
	r.exit, r.ended = exit, now
	if r.cgroup != "" {
		count := l.kernel.OOMKills(r.cgroup)
		r.roseAtExit, r.lingered = r.note(count, now), count.IsKnown()
		l.reckon(r.parent())
		r.reckoned = r.reckoned || !r.lingered
	}
	key := r.container.Key()
	delete(l.running, key)
	l.last[key] = r
	if now.Sub(r.lastSeen()) <= inventory.Afterlife {
		l.ended = append(l.ended, r)
	}
}

func (l *Ledger) forgetOld(now time.Time) {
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
