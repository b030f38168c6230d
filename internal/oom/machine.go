package oom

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

// start holds the machine's count of kills, and the ledger's, at one moment.
type start struct {
	at                 time.Time
	machine, explained uint64
}

// markStart is called at each sign that a container is about to start. The earliest counts.
func (l *Ledger) markStart(key inventory.Key, now time.Time) {
	if earlier, ok := l.starts[key]; ok && now.Sub(earlier.at) < youth/2 {
		return
	}
	if kills, ok := l.kernel.MachineOOMKills(); ok {
		l.starts[key] = start{now, kills, l.explained}
	}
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

func (l *Ledger) hasUnexplainedKill(since start, now time.Time) bool {
	kills, ok := l.kernel.MachineOOMKills()
	if !ok || kills <= since.machine {
		return false
	}
	var pending uint64
	for _, other := range l.running {
		if !l.read(other, now) && other.noticeUnread() {
			pending++
		}
	}
	return kills-since.machine > l.explained-since.explained+pending
}
