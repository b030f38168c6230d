package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/node"
	"container_exporter/internal/status"
)

// FailureLife is how long a failure holds at most.
const FailureLife = 24 * time.Hour

// Exemption says why a container's failure is not the node's to alert on.
type Exemption string

// The exemptions.
const (
	JobAttempt     Exemption = "job"
	DebugContainer Exemption = "debug"
)

func terminated(f Facts, now time.Time) Condition {
	c, exit := f.Container, f.Container.Exit
	if f.Status != nil && f.Status.Failure != nil && c.State != node.Running {
		if now.Sub(f.Status.Failure.At) > FailureLife {
			return Condition{}
		}
		return fromKubernetes(Terminated, &f.Status.Failure.Reason)
	}
	if exit == nil || c.State != node.Exited && c.State != node.Restarting {
		return Condition{}
	}
	reason := reasonOf(c, exit, f.Ended)
	age := max(now.Sub(exit.At), 0)
	condition := Condition{Type: Terminated, Reason: reason, Message: describeEnding(reason, exit, f.Ended, age)}
	life := node.Afterlife
	switch {
	case reason == Completed, reason == Stopped:
	case f.PodEnding:
		if reason == Unknown {
			condition.Message = describeEnding(Stopped, exit, f.Ended, age)
		}
		condition.Reason, condition.Message = Stopped, "its pod was deleted; its last run: "+condition.Message
	case exit.RestartCancelled:
		condition.Reason, condition.Message = Stopped, "stopped while it waited to be restarted; its last run: "+condition.Message
	case f.InJob:
		condition.Exempt = JobAttempt
	case f.IsDebug:
		condition.Exempt = DebugContainer
	case c.RemovedAt.IsZero():
		life = FailureLife
	}
	if age > life {
		return Condition{}
	}
	return condition
}

func describeEnding(reason Reason, exit *node.Exit, r *Run, age time.Duration) string {
	if exit.NotStarted {
		return withError("could not be started", exit)
	}
	how := map[Reason]string{Error: "failed", OOMKilled: "killed for lack of memory", Stopped: "stopped on request", Completed: "completed"}
	parts := []string{fmt.Sprintf("%s %s ago, with exit code %d", how[reason], age.Round(time.Second), exit.Code)}
	if reason == Unknown {
		parts[0] = fmt.Sprintf("ended by %s or exit code %d, %s ago; nothing shows who caused it", stopSignals[exit.Code], exit.Code, age.Round(time.Second))
	}
	if exit.Code == node.NoExitCode {
		parts[0] = fmt.Sprintf("%s %s ago; its exit code is not known", cmp.Or(how[reason], "ended"), age.Round(time.Second))
	} else if reason == OOMKilled && !exit.Killed() {
		parts[0] = fmt.Sprintf("Kubernetes counts it as killed for lack of memory, as a process in it was; it ended %s ago, with exit code %d", age.Round(time.Second), exit.Code)
	}
	r = cmp.Or(r, &Run{})
	if kills, _ := r.kills.Get(); reason != OOMKilled && (kills > 0 || exit.OOMKilled && !r.Final.HasKills) {
		parts = append(parts, "during the run, a process in it was killed for lack of memory")
	}
	if cost := describeCost(r); cost != "" {
		parts = append(parts, cost)
	}
	return withError(strings.Join(parts, "; "), exit)
}

func describeCost(r *Run) string {
	var parts []string
	if duration, ok := r.Duration(); ok {
		parts = append(parts, "ran for "+status.Duration(duration))
	}
	if cpu, ok := r.Final.CPU.Get(); ok {
		parts = append(parts, "used "+status.Duration(time.Duration(cpu))+" of CPU")
	}
	if peak, ok := r.Final.PeakMemory.Get(); ok {
		parts = append(parts, "peaked at "+humanize.IBytes(peak))
	}
	return strings.Join(parts, ", ")
}

// withError puts the runtime's error last, since redaction drops all that follows a command line.
func withError(message string, exit *node.Exit) string {
	if exit == nil || exit.Message == "" {
		return message
	}
	return message + ": " + exit.Message
}

const (
	// loopRestarts is how many restarts make a loop.
	loopRestarts = 2
	// stableRun is the length from which a run is no part of a loop, as for the kubelet's back-off.
	stableRun = 10 * time.Minute
	// minRecovery is the least time that a run must last for a loop to be over.
	minRecovery = 10 * time.Second
)

// crashLoop covers the times at which no other condition shows a loop: while the container is
// up, and after an exit that is no failure by its code but that the kubelet restarts.
func crashLoop(f Facts, now time.Time) Condition {
	c, last := f.Container, f.LastEnded
	if c.Restarts < loopRestarts || last == nil || f.Ended == nil || f.PodEnding {
		return Condition{}
	}
	_, inPod := c.KubernetesPod()
	reason := reasonOf(last, last.Exit, f.Ended)
	lasted, known := f.Ended.Duration()
	if !known || lasted >= stableRun || now.Sub(last.Exit.At) > stableRun || reason == Stopped || reason == Unknown && !inPod {
		return Condition{}
	}
	isLooping := false
	switch {
	case c.State == node.Running:
		// The loop is over once this run has clearly outlasted the last.
		isLooping = f.Current != nil && now.Sub(f.Current.Since) < max(2*lasted, minRecovery)
	case inPod && f.PodRuns && f.EarlierExit != nil && (reason == Completed || reason == Unknown):
		isLooping = f.EarlierExit.Code == last.Exit.Code && !f.EarlierExit.OOMKilled && (f.Status == nil || f.Status.Waiting == nil)
	}
	if !isLooping {
		return Condition{}
	}
	return Condition{Type: Unhealthy, Reason: CrashLoop, Message: fmt.Sprintf(
		"restarted %d times; its last run ended after %s%s", c.Restarts, status.Duration(lasted), withCode(last.Exit.Code))}
}

func withCode(code int) string {
	if code == node.NoExitCode {
		return ""
	}
	return fmt.Sprintf(", with exit code %d", code)
}
