package lifecycle

import (
	"time"

	"container_exporter/inventory"
)

// youth is for how long after its start a run can be traced by the machine's count.
//
// containerd before 2.2 watches for a lack of memory only once a start has returned, so a
// process that is killed in its first moments gets no notice. On cgroup v1 the machine's
// count is then the only witness. Over a longer time it would more likely be of another process.
const youth = 10 * time.Second

// start is a sign that a container is about to start.
type start struct {
	at time.Time
	// foreign is how many of the machine's kills no run explained at the time since.
	foreign int64
	since   time.Time
}

// markStart is called at each such sign. A container that started just before may have been
// killed and not yet be known to, so the lowest count of unexplained kills is taken over.
func (l *Ledger) markStart(key inventory.Key, now time.Time) {
	kills, ok := l.kernel.MachineOOMKills()
	if !ok {
		return
	}
	mark := start{now, l.unexplained(kills), now}
	for _, earlier := range l.starts {
		if earlier.foreign < mark.foreign && now.Sub(earlier.since) < 3*youth {
			mark.foreign, mark.since = earlier.foreign, earlier.since
		}
	}
	l.starts[key] = mark
}

func (l *Ledger) unexplained(machineKills uint64) int64 {
	return int64(machineKills) - int64(l.explained)
}

// reckonMachine lays a kill to a young run that has just ended by SIGKILL, if the machine has
// counted more since its start than all other runs explain.
func (l *Ledger) reckonMachine(r *run, now time.Time) {
	key := r.container.Key()
	began, isYoung := l.starts[key]
	delete(l.starts, key)
	counted, _ := r.counted.Get()
	if isYoung && now.Sub(began.at) <= youth && r.exit != nil && r.exit.Killed() && !r.lingered && counted == 0 && !r.unreadKill() {
		r.traced = l.hasUnexplainedKill(began, now)
	}
	if r.unreadKill() {
		l.explained++
	}
}

func (l *Ledger) hasUnexplainedKill(began start, now time.Time) bool {
	kills, ok := l.kernel.MachineOOMKills()
	if !ok || l.unexplained(kills) <= began.foreign {
		return false
	}
	var pending int64
	for _, other := range l.running {
		if !l.read(other, now) && other.noticeUnread() {
			pending++
		}
	}
	return l.unexplained(kills)-pending > began.foreign
}
