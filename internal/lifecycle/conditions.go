// Package lifecycle follows the runs of containers, and says why a container is unwell.
package lifecycle

import (
	"fmt"
	"math"
	"slices"
	"time"

	"container_exporter/inventory"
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
	Created       Reason = "Created"
	Restarting    Reason = "Restarting"
	Completed     Reason = "Completed"
	Stopped       Reason = "Stopped"
	Error         Reason = "Error"
	OOMKilled     Reason = "OOMKilled"
	HealthCheck   Reason = "HealthCheck"
	NotReady      Reason = "NotReady"
	WritableLayer Reason = "WritableLayer"
	Volume        Reason = "Volume"
	ImageChanged  Reason = "ImageChanged"
	SpecChanged   Reason = "SpecChanged"
)

// FailureLife is how long a failure holds at most.
const FailureLife = 24 * time.Hour

// Condition is something that holds for a container.
type Condition struct {
	Type    Type
	Reason  Reason
	Message string
	// Device is set for the watermarks.
	Device string
}

// Unwell tells whether the condition is a fault.
func (c Condition) Unwell() bool {
	return c.Type != UpgradePending && (c.Type != Terminated || c.Reason != Completed && c.Reason != Stopped)
}

// Facts is what is known of a container.
type Facts struct {
	inventory.Workload
	// OOMKilled tells that its last exit was for lack of memory.
	OOMKilled bool
	Disks     []Disk
}

// Disk is a file system that a container writes to.
type Disk struct {
	Device string
	// Mountpoint is the volume's path in the container, or empty for the writable layer.
	Mountpoint      string
	Used, Available uint64
}

// Watermarks are the parts of a file system, from 0 to 1, past which it counts as filling up.
type Watermarks struct{ Low, High float64 }

// Conditions returns those that hold at the given time. No two differ only in their message.
func Conditions(f Facts, marks Watermarks, now time.Time) []Condition {
	var all []Condition
	for _, c := range [...]Condition{
		unschedulable(f), waiting(f), terminated(f, now),
		failingCheck(f), notReady(f), imageChanged(f), specChanged(f),
	} {
		if c.Type != "" {
			all = append(all, c)
		}
	}
	for _, disk := range f.Disks {
		c := watermark(disk, marks)
		if c.Type != "" && !slices.ContainsFunc(all, func(o Condition) bool { return o.Device == c.Device && o.Reason == c.Reason }) {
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
	case c.State == inventory.Running: // The API server hears of a start after we do.
		return Condition{}
	case f.Status != nil && f.Status.Waiting != nil:
		return fromKubernetes(Waiting, f.Status.Waiting)
	case c.State == inventory.Restarting:
		return Condition{Type: Waiting, Reason: Restarting, Message: fmt.Sprintf("about to be restarted; restarts so far: %d", c.Restarts)}
	case c.State == inventory.Created:
		return Condition{Type: Waiting, Reason: Created, Message: withError("created, and not started", c.Exit)}
	}
	return Condition{}
}

func fromKubernetes(t Type, reason *inventory.Reason) Condition {
	return Condition{Type: t, Reason: Reason(reason.Word), Message: reason.Message}
}

func terminated(f Facts, now time.Time) Condition {
	c, exit := f.Container, f.Container.Exit
	if exit == nil || c.State != inventory.Exited && c.State != inventory.Restarting {
		return Condition{}
	}
	reason, how := Error, "failed"
	switch {
	case f.OOMKilled:
		reason, how = OOMKilled, "killed for lack of memory"
	case exit.Requested, f.PodEnding && exit.ByStopSignal():
		reason, how = Stopped, "stopped on request"
	case exit.Code == 0:
		reason, how = Completed, "completed"
	}
	life := inventory.Afterlife
	if (reason == Error || reason == OOMKilled) && c.RemovedAt.IsZero() {
		life = FailureLife
	}
	age := max(now.Sub(exit.At), 0)
	if age > life {
		return Condition{}
	}
	message := fmt.Sprintf("%s %s ago, with exit code %d", how, age.Round(time.Second), exit.Code)
	return Condition{Type: Terminated, Reason: reason, Message: withError(message, exit)}
}

func withError(message string, exit *inventory.Exit) string {
	if exit == nil || exit.Message == "" {
		return message
	}
	return message + ": " + exit.Message
}

func failingCheck(f Facts) Condition {
	if f.Container.State != inventory.Running || f.Container.Health != inventory.Unhealthy {
		return Condition{}
	}
	return Condition{Type: Unhealthy, Reason: HealthCheck, Message: "its health check fails"}
}

func notReady(f Facts) Condition {
	if f.Status == nil || !f.Status.NotReady || !mayRun(f.Container) {
		return Condition{}
	}
	return Condition{Type: Unhealthy, Reason: NotReady, Message: "Kubernetes holds it not ready"}
}

func imageChanged(f Facts) Condition {
	if f.Container.State != inventory.Running || !f.Container.ImageChanged {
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
func mayRun(c *inventory.Container) bool {
	return c.State == inventory.Running || c.State == inventory.Unknown
}

// watermark reckons as df does: the blocks that only root may use do not count.
func watermark(d Disk, marks Watermarks) Condition {
	full := float64(d.Used) / float64(d.Used+d.Available) // NaN, for one of no size, is past no mark.
	c := Condition{Reason: Volume, Device: d.Device}
	var mark float64
	switch {
	case full > marks.High:
		c.Type, mark = DiskWatermarkHigh, marks.High
	case full > marks.Low:
		c.Type, mark = DiskWatermarkLow, marks.Low
	default:
		return Condition{}
	}
	place := "volume " + d.Mountpoint
	if d.Mountpoint == "" {
		c.Reason, place = WritableLayer, "writable layer"
	}
	c.Message = fmt.Sprintf("its %s is on %s, which is %.0f%% full, past %.4g%%", place, d.Device, math.Ceil(100*full), 100*mark)
	return c
}
