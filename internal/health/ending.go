package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/node"
)

// failureLife is how long a failure holds at most. Somebody who looks once a day still finds it.
const failureLife = 24 * time.Hour

// Exemption says why a container's failure is not the node's to alert on.
type Exemption string

// The exemptions.
const (
	JobAttempt     Exemption = "job"
	DebugContainer Exemption = "debug"
)

// podFailure returns nil unless the kubelet has ended or refused the container's pod.
func podFailure(c *node.Container) *node.PodFailure {
	if c.Status == nil || !c.Status.SharesPodsFate() || c.State == node.Running {
		return nil
	}
	return c.Pod.Status.Failure
}

func terminated(c *node.Container, now time.Time) Condition {
	if failure := podFailure(c); failure != nil {
		if now.Sub(failure.At) > failureLife {
			return Condition{}
		}
		return fromKubernetes(Terminated, &failure.Reason)
	}
	r := c.LastExit
	if r == nil || c.State != node.Exited && c.State != node.Restarting {
		return Condition{}
	}
	reason := ReasonOf(r)
	age := max(now.Sub(r.EndedAt), 0)
	condition := Condition{Type: Terminated, Reason: reason}
	var preface string
	life := node.Afterlife
	switch {
	case reason == Completed, reason == Stopped:
	case c.IsPodEnding():
		condition.Reason = Stopped
		preface = "its pod was deleted; its last run: "
		if reason == Unknown {
			reason = Stopped
		}
	case r.Exit.RestartCancelled:
		condition.Reason = Stopped
		preface = "stopped while it waited to be restarted; its last run: "
	case c.Pod != nil && c.Pod.IsJobs():
		condition.Exempt = JobAttempt
	case c.IsDebug():
		condition.Exempt = DebugContainer
	case !c.IsRemoved():
		life = failureLife
	}
	if age > life {
		return Condition{}
	}
	condition.Message = preface + describeEnding(reason, r, age.Round(time.Second))
	return condition
}

func describeEnding(reason Reason, r *node.Run, age time.Duration) string {
	if r.Exit.NotStarted {
		return withError("could not be started", r)
	}
	parts := []string{describeExit(reason, r.Exit, age)}
	if kills, _ := r.Kills.Get(); reason != OOMKilled && (kills > 0 || r.Exit.OOMKilled && !r.Final.HasKills) {
		parts = append(parts, "during the run, a process in it was killed for lack of memory")
	}
	if cost := describeCost(r); cost != "" {
		parts = append(parts, cost)
	}
	return withError(strings.Join(parts, "; "), r)
}

var endingVerbs = map[Reason]string{Error: "failed", OOMKilled: "killed for lack of memory", Stopped: "stopped on request", Completed: "completed"}

func describeExit(reason Reason, exit *node.Exit, age time.Duration) string {
	switch {
	case exit.Code == node.NoExitCode:
		return fmt.Sprintf("%s %s ago; its exit code is not known", cmp.Or(endingVerbs[reason], "ended"), age)
	case reason == Unknown:
		return fmt.Sprintf("ended by %s or exit code %d, %s ago; nothing shows who caused it", stopSignals[exit.Code], exit.Code, age)
	case reason == OOMKilled && !exit.Killed():
		return fmt.Sprintf("Kubernetes counts it as killed for lack of memory, as a process in it was; it ended %s ago, with exit code %d", age, exit.Code)
	}
	return fmt.Sprintf("%s %s ago, with exit code %d", endingVerbs[reason], age, exit.Code)
}

func describeCost(r *node.Run) string {
	var parts []string
	if duration, ok := r.Duration(); ok {
		parts = append(parts, "ran for "+rounded(duration))
	}
	if cpu, ok := r.Final.CPU.Get(); ok {
		parts = append(parts, "used "+rounded(time.Duration(cpu))+" of CPU")
	}
	if peak, ok := r.Final.PeakMemory.Get(); ok {
		parts = append(parts, "peaked at "+humanize.IBytes(peak))
	}
	return strings.Join(parts, ", ")
}

// withError puts the runtime's error last, since redaction drops all that follows a command line. r may be nil.
func withError(message string, r *node.Run) string {
	if r == nil || r.Exit.Message == "" {
		return message
	}
	return message + ": " + r.Exit.Message
}

func withCode(code int) string {
	if code == node.NoExitCode {
		return ""
	}
	return fmt.Sprintf(", with exit code %d", code)
}

// rounded gives a time to about three digits: "12ms", "1.25s", "3m5s".
func rounded(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
