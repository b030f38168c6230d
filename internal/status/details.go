package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"container_exporter/internal/node"
)

// detailsOf words what has no column, so that the page and the status subcommand say the same.
func detailsOf(c *Container, of *node.Container) (details []Detail) {
	add := func(name, text string) {
		if text != "" {
			details = append(details, Detail{Name: name, Text: text})
		}
	}
	if of.HasMistypedKind() {
		add("mistyped label", node.LabelKind+" has no effect; "+node.KindRemedy)
	}
	add("runtime", c.Runtime)
	add("service", c.Service)
	add("pod", c.Pod)
	add("throttled", phrase("in %s of its periods", c.CPUThrottledRatio, Percent))
	if p := c.Pressure; p != nil {
		add("waiting for", list(phrase("CPU %s", p.CPU, Percent), phrase("memory %s", p.Memory, Percent), phrase("I/O %s", p.IO, Percent)))
	}
	if t := c.ShownNetwork(); t != nil {
		name := "network, in all"
		if c.PodNetwork != nil {
			name = "network of its pod, in all"
		}
		add(name, "in "+Bytes(t.InBytes)+", out "+Bytes(t.OutBytes))
	}
	if t := c.IO; t != nil {
		add("disk I/O, in all", "read "+Bytes(t.InBytes)+", written "+Bytes(t.OutBytes))
	}
	if d := c.Disk; d != nil {
		add("writable layer", IfKnown(d.LayerBytes, Bytes))
		add("logs", IfKnown(d.LogBytes, Bytes))
		for _, v := range d.Volumes {
			add(volumeName(v), Bytes(v.Bytes))
		}
	}
	add("last run", lastRunText(c))
	return details
}

func volumeName(v Volume) string {
	name := "volume " + v.Name + ", at " + v.Mountpoint
	if v.SharedID != 0 {
		return "shared " + name
	}
	return name
}

func lastRunText(c *Container) string {
	run := c.LastRun
	if run == nil {
		return ""
	}
	return list(
		"ended "+run.EndedAt.Format(time.DateTime+" MST"),
		c.ExitReason,
		c.ExitCause,
		phrase("exit code %s", c.ExitCode, strconv.Itoa),
		phrase("ran for %s", run.DurationSeconds, formatSeconds),
		phrase("used %s of CPU", run.CPUSeconds, formatSeconds),
		phrase("peaked at %s", run.MemoryPeakBytes, Bytes),
	)
}

// phrase returns "" for a value that is unknown.
func phrase[T any](template string, value *T, format func(T) string) string {
	return IfKnown(value, func(v T) string { return fmt.Sprintf(template, format(v)) })
}

// list leaves out the empty parts.
func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
