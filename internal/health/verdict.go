package lifecycle

import (
	"cmp"
	"time"

	"container_exporter/internal/node"
)

// evidence is what is known of whether something happened.
type evidence int

const (
	inconclusive evidence = iota
	confirmed
	ruledOut
)

// reasonOf says why a run ended, from its own cgroup and its runtime's record alone. r is nil
// if nothing is known of the run.
func reasonOf(c *node.Container, exit *node.Exit, r *Run) Reason {
	_, inPod := c.KubernetesPod()
	oom := ruledOut // The OOM killer sends SIGKILL, so any other exit code is the program's own.
	if exit.Killed() || exit.Code == node.NoExitCode {
		oom = cmp.Or(r, &Run{EndedAt: exit.At}).oomEvidence(exit, c.OOMGroup)
	}
	switch {
	case exit.NotStarted:
		return Error
	case exit.Requested:
		return Stopped
	case oom == confirmed:
		return OOMKilled
	case exit.Code == 0 && inPod && exit.OOMKilled && c.Restarts > 0:
		// The kubelet runs an init container again after any OOM kill in it, whatever its code.
		return OOMKilled
	case exit.Code == 0:
		return Completed
	case exit.Code == node.NoExitCode:
		return Unknown
	case stopSignals[exit.Code] != "" && (!exit.Watched || oom == inconclusive):
		return Unknown
	}
	return Error
}

// stopSignals names, by the exit code that each causes, the signals that stop containers.
var stopSignals = map[int]string{130: "SIGINT", 137: "SIGKILL", 143: "SIGTERM"}

// unrelatedAfter is how long after an OOM kill, beyond its window, an exit has another cause.
const unrelatedAfter = 10 * time.Second

// killWindow is how soon an exit must follow an OOM kill to be its result. The kernel first
// frees the victim's memory, which takes time.
func (r *Run) killWindow() time.Duration {
	peak, _ := r.Final.PeakMemory.Get()
	return time.Second * time.Duration(1+peak>>30)
}

// oomEvidence weighs whether an OOM kill caused an exit with SIGKILL. It could have been a
// child's at any earlier time, and on cgroup v1 a runtime's event is also sent for a kill in
// another container under the same limit.
func (r *Run) oomEvidence(exit *node.Exit, oomGroup bool) evidence {
	isRecent := func(t time.Time) bool { return r.EndedAt.Sub(t).Abs() <= r.killWindow() }
	// Where all processes are killed together, or in a run that short, any kill is the cause.
	anyKillCounts := oomGroup || isRecent(exit.StartedAt)
	hasEvent := isRecent(r.oomEventAt) && !r.oomEventAt.Before(exit.StartedAt)
	// A reading can come long after the exit, if the cgroup stays.
	sinceKill := r.EndedAt.Sub(r.killedAt())
	kills, _ := r.kills.Get()
	if !r.Final.HasKills && r.killSeenAt.Before(exit.StartedAt) {
		kills = 0 // They are of an earlier run, whose exit we missed.
	}
	switch {
	case r.Final.HasKills && kills == 0:
		return ruledOut
	case kills > 0 && (anyKillCounts || sinceKill <= r.killWindow() && !r.killAfter.IsZero()):
		return confirmed
	case r.Final.HasKills && r.EndedAt.Sub(r.killSeenAt) > r.killWindow()+unrelatedAfter: // None can have come later.
		return ruledOut
	case r.Final.HasKills && sinceKill > r.killWindow():
		return inconclusive
	case hasEvent, exit.OOMKilled && anyKillCounts:
		return confirmed
	}
	return inconclusive
}
