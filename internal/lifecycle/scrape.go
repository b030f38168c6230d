package lifecycle

import (
	"slices"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/inventory"
)

// Observe takes the count that the scrape of the given time read from a container's cgroup,
// and returns the count of its series.
func (l *Ledger) Observe(c *inventory.Container, cgroup string, count cgroupfs.Value, scrape time.Time) cgroupfs.Value {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The run may have ended, or the next begun, since the scrape took its view.
	for _, r := range [...]*run{l.running[c.Key()], l.last[c.Key()]} {
		if r != nil && (r.container.PID == c.PID || c.PID == 0 && r.ended.IsZero()) {
			r.cgroup, r.seen = cgroup, scrape
			if r.ended.IsZero() {
				l.explained += r.note(count, scrape)
			}
			return r.kills()
		}
	}
	return count
}

// Remains is what is still served of a container whose cgroup is gone.
type Remains struct {
	Container *inventory.Container
	Cgroup    string
	LastSeen  time.Time
	Kills     cgroupfs.Value
}

// AppendRemains appends the runs of the last few minutes that the scrape of the given time
// did not observe. Of several in one series, the latest comes first.
func (l *Ledger) AppendRemains(remains []Remains, scrape time.Time) []Remains {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOld(scrape)
	add := func(r *run) {
		if !r.seen.Equal(scrape) && !r.continued && r.cgroup != "" && scrape.Sub(r.lastSeen()) <= inventory.Afterlife {
			remains = append(remains, Remains{r.container, r.cgroup, r.lastSeen(), r.kills()})
		}
	}
	for _, r := range l.running { // A cgroup goes before its runtime says so, if that ever does.
		add(r)
	}
	for _, r := range slices.Backward(l.ended) {
		add(r)
	}
	return remains
}

// Cgroup returns the cgroup that a container has or had. It is empty if it never ran.
func (l *Ledger) Cgroup(c *inventory.Container) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.running[c.Key()]
	if r == nil {
		r = l.lastOf(c)
	}
	if r == nil {
		return ""
	}
	return r.cgroup
}

// EndedByKill tells whether a container's last exit was for lack of memory.
func (l *Ledger) EndedByKill(c *inventory.Container) bool {
	if c.Exit == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.lastOf(c); r != nil && r.exit != nil && r.exit.At.Equal(c.Exit.At) {
		return r.endedByKill()
	}
	return c.Exit.OOMKilled
}

func (l *Ledger) lastOf(c *inventory.Container) *run {
	key := c.Key()
	if r := l.last[key]; r != nil || c.RemovedAt.IsZero() {
		return r
	}
	for _, r := range slices.Backward(l.ended) {
		if r.container.ID == key.ID && r.container.Key() == key {
			return r
		}
	}
	return nil
}
