package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"container_exporter/internal/node"
)

// Type is the name of a condition.
type Type string

// The conditions.
const (
	Waiting           Type = "Waiting"
	Terminated        Type = "Terminated"
	Unhealthy         Type = "Unhealthy"
	DiskWatermarkLow  Type = "DiskWatermarkLow"
	DiskWatermarkHigh Type = "DiskWatermarkHigh"
	UpgradePending    Type = "UpgradePending"
	Unschedulable     Type = "Unschedulable"
)

// Reason is the cause of a condition, in one word. Kubernetes has more than these.
type Reason string

// Our own reasons.
const (
	Created          Reason = "Created"
	Restarting       Reason = "Restarting"
	Completed        Reason = "Completed"
	Stopped          Reason = "Stopped"
	Error            Reason = "Error"
	OOMKilled        Reason = "OOMKilled"
	Unknown          Reason = "Unknown"
	CrashLoop        Reason = "CrashLoop"
	HealthCheck      Reason = "HealthCheck"
	NotReady         Reason = "NotReady"
	StuckTerminating Reason = "StuckTerminating"
	WritableLayer    Reason = "WritableLayer"
	Volume           Reason = "Volume"
	Logs             Reason = "Logs"
	EphemeralStorage Reason = "EphemeralStorage"
	ImageChanged     Reason = "ImageChanged"
	SpecChanged      Reason = "SpecChanged"
)

// Condition is something that holds for a container.
type Condition struct {
	Type   Type
	Reason Reason
	// Message may end with the error of a runtime or the kubelet, so it must be redacted to be shown.
	Message string
	// Device is set for the watermarks of a file system, and not for those of a container's own limit.
	Device string
	// Exempt is set for some endings.
	Exempt Exemption
}

// Unwell tells whether the condition is a fault.
func (c Condition) Unwell() bool {
	if c.Type == Terminated {
		return c.Reason != Completed && c.Reason != Stopped && c.Reason != Unknown && c.Exempt == ""
	}
	return c.Type != UpgradePending
}

// Facts is what is known of a container.
type Facts struct {
	node.Workload
	// Current is its latest run, and Ended the one that has its last exit. Each may be nil.
	Current, Ended *Run
	Disks          []Disk
}

// Conditions returns those that hold at the given time. No two differ only in their message.
func Conditions(f Facts, marks Watermarks, now time.Time) []Condition {
	var all []Condition
	for _, c := range [...]Condition{
		unschedulable(f), waiting(f), terminated(f, now), crashLoop(f, now),
		failingCheck(f), notReady(f), gated(f), stuckTerminating(f, now), imageChanged(f), specChanged(f),
	} {
		if c.Type != "" {
			all = append(all, c)
		}
	}
	for _, disk := range f.Disks {
		c := watermark(disk, marks)
		if c.Type != "" && !slices.ContainsFunc(all, func(o Condition) bool { return o.Type == c.Type && o.Device == c.Device && o.Reason == c.Reason }) {
			all = append(all, c)
		}
	}
	return all
}

func unschedulable(f Facts) Condition {
	if f.Status == nil || f.Status.Unschedulable == nil {
		return Condition{}
	}
	return fromKubernetes(Unschedulable, f.Status.Unschedulable)
}

func waiting(f Facts) Condition {
	c := f.Container
	switch {
	case c.State == node.Running: // The API server hears of a start after we do.
		return Condition{}
	case f.Status != nil && f.Status.Waiting != nil:
		return fromKubernetes(Waiting, f.Status.Waiting)
	case c.State == node.Restarting:
		return Condition{Type: Waiting, Reason: Restarting, Message: fmt.Sprintf("about to be restarted; restarts so far: %d", c.Restarts)}
	case c.State == node.Created:
		return Condition{Type: Waiting, Reason: Created, Message: withError("created, and not started", c.Exit)}
	}
	return Condition{}
}

func fromKubernetes(t Type, reason *node.Reason) Condition {
	return Condition{Type: t, Reason: Reason(reason.Word), Message: reason.Message}
}

func failingCheck(f Facts) Condition {
	c := f.Container
	if c.State != node.Running || c.Paused || c.Health != node.Unhealthy {
		return Condition{}
	}
	// The check's output is left out: it may hold secrets.
	return Condition{Type: Unhealthy, Reason: HealthCheck, Message: fmt.Sprintf(
		"its health check fails%s; failures in a row: %d", withCode(c.CheckExitCode), c.FailedChecks)}
}

func notReady(f Facts) Condition {
	if f.Status == nil || !f.Status.NotReady || !mayRun(f.Container) {
		return Condition{}
	}
	return Condition{Type: Unhealthy, Reason: NotReady, Message: "Kubernetes holds it not ready"}
}

func gated(f Facts) Condition {
	if f.Status == nil || f.Status.Gated == nil || !mayRun(f.Container) {
		return Condition{}
	}
	return fromKubernetes(Unhealthy, f.Status.Gated)
}

// removalDelay is how long after its grace period the kubelet may take to clean up after a pod.
const removalDelay = 15 * time.Second

func stuckTerminating(f Facts, now time.Time) Condition {
	if f.Status == nil || f.Status.GraceEndsAt.IsZero() || now.Sub(f.Status.GraceEndsAt) < removalDelay {
		return Condition{}
	}
	state := "the pod is still there"
	if f.Container.State == node.Running {
		state = "it still runs"
	}
	return Condition{Type: Unhealthy, Reason: StuckTerminating, Message: fmt.Sprintf(
		"its pod was deleted, and its grace period ended %s ago; %s", now.Sub(f.Status.GraceEndsAt).Round(time.Second), state)}
}

func imageChanged(f Facts) Condition {
	if f.Container.State != node.Running || !f.Container.ImageChanged {
		return Condition{}
	}
	return Condition{Type: UpgradePending, Reason: ImageChanged, Message: "its image's tag now points to another image"}
}

func specChanged(f Facts) Condition {
	if f.Status == nil || f.Status.WantedImage == "" || !mayRun(f.Container) {
		return Condition{}
	}
	return Condition{Type: UpgradePending, Reason: SpecChanged, Message: "its pod's spec now names " + f.Status.WantedImage}
}

// mayRun is also true where no runtime has given a state.
func mayRun(c *node.Container) bool {
	return c.State == node.Running || c.State == node.Unknown
}
