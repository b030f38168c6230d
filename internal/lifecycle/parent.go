package lifecycle

import (
	"maps"
	"slices"
)

// Reckon matches a parent's count against its children. A scrape calls it where that count
// is not 0, so that a kill in a cgroup that was no container is not held against one later.
func (l *Ledger) Reckon(parent string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reckon(parent)
}

// reckon looks at the kills that cgroups have left in their parent's count since it last
// did. Those that no count or notice explains are laid to the runs that vanished meanwhile.
func (l *Ledger) reckon(parent string) {
	total, ok := l.kernel.OOMKillsOfRemoved(parent).Get()
	if !ok {
		return
	}
	before, hasBefore := l.removedKills[parent]
	l.removedKills[parent] = total
	if !hasBefore || total <= before {
		return
	}
	vanished := l.vanishedBelow(parent)
	// One of them may have gone just now.
	if again, ok := l.kernel.OOMKillsOfRemoved(parent).Get(); ok && again > total {
		total, l.removedKills[parent] = again, again
		vanished = l.vanishedBelow(parent)
	}

	unexplained := total - before
	for _, r := range vanished {
		counted, _ := r.counted.Get()
		unexplained -= min(unexplained, counted)
		if r.noticeUnread() {
			unexplained = 0 // One kill of a whole group can count for any number.
		}
	}
	for _, r := range vanished {
		r.reckoned, r.traced = true, r.traced || unexplained > 0 && !r.lingered
	}
}

func (l *Ledger) vanishedBelow(parent string) []*run {
	runs := slices.AppendSeq(slices.Clone(l.ended), maps.Values(l.running))
	return slices.DeleteFunc(runs, func(r *run) bool {
		return r.reckoned || r.cgroup == "" || r.parent() != parent || l.kernel.OOMKills(r.cgroup).IsKnown()
	})
}
