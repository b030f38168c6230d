package health

import (
	"fmt"
	"math"

	"container_exporter/internal/node"
)

// Disk is space that a container writes to: a file system, or a limit of its own.
type Disk struct {
	Reason Reason
	// Mountpoint is a volume's path in the container.
	Mountpoint string
	// Device is set for a file system. Limit names the other kind, as in "its quota".
	Device, Limit   string
	Used, Available uint64
	// Excess is how much of Used is past a limit that nothing enforces at once.
	Excess uint64
	// InodeShare is the part of its inodes that is used, or 0.
	InodeShare float64
	// IsToldByOther is true for a limit that an earlier container shares.
	IsToldByOther bool
	// LargestUser says what takes most of a file system, and how to free that. It may be empty.
	LargestUser string
}

// isPast tells whether the disk is past a watermark.
func (d Disk) isPast(marks Watermarks) bool { return d.fullness() > min(marks.Low, marks.High) }

// fullness calculates as df does: the blocks that only root may use do not count. It is NaN, and so
// past no mark, for a disk of no size.
func (d Disk) fullness() float64 { return float64(d.Used) / float64(d.Used+d.Available-d.Excess) }

// Watermarks are the parts of a disk, from 0 to 1, past which it counts as filling up.
type Watermarks struct{ Low, High float64 }

func watermark(of *node.Container, d Disk, marks Watermarks) Condition {
	full := d.fullness()
	c := Condition{Reason: d.Reason, Device: d.Device}
	if d.InodeShare > full {
		full = d.InodeShare
		c.Reason = Inodes
	}
	var mark float64
	switch {
	case full > marks.High:
		c.Type = DiskWatermarkHigh
		c.Alert = DiskWatermarkHighAlert
		mark = marks.High
	case full > marks.Low:
		c.Type = DiskWatermarkLow
		c.Alert = DiskWatermarkLowAlert
		mark = marks.Low
	default:
		return Condition{}
	}
	subject := map[Reason]string{
		Volume: "its volume " + d.Mountpoint + " is", WritableLayer: "its writable layer is", Logs: "its logs are", EphemeralStorage: "ephemeral storage is",
		SharedMemory: "/dev/shm is",
	}[d.Reason]
	c.Message = fmt.Sprintf("%s %s, past %.4g%%", subject, d.describe(c.Reason, math.Ceil(100*full)), 100*mark)
	if d.LargestUser != "" && c.Reason != Inodes {
		c.Message += "; " + d.LargestUser
	}
	if d.Device == "" {
		c.Alert = DiskNearLimitAlert
		c.Exempt = exemptionOfLimit(of)
	}
	if d.IsToldByOther {
		c.Alert = ""
	}
	return c
}

func (d Disk) describe(reason Reason, percent float64) string {
	switch {
	case d.Device == "" && reason == Inodes:
		return fmt.Sprintf("at %.0f%% of the inodes of %s", percent, d.Limit)
	case d.Device == "":
		return fmt.Sprintf("at %.0f%% of %s", percent, d.Limit)
	case reason == Inodes:
		return fmt.Sprintf("on %s, where %.0f%% of the inodes are used", d.Device, percent)
	}
	return fmt.Sprintf("on %s, which is %.0f%% full", d.Device, percent)
}
