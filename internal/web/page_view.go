package web

import (
	"strings"

	"github.com/prometheus/common/version"

	"container_exporter/internal/report"
)

// view is a report with what the template cannot work out for itself.
type view struct {
	report.Node
	Links   Links
	Version string
	Rows    []row
	Unwell  int
	// HasPods tells whether the column of pods has anything to show.
	HasPods bool
	// The sums are nil if no container has the value.
	CPUCores    *float64
	MemoryBytes *uint64
	Pools       []pool
}

// row is one container.
type row struct {
	report.Container
	// ShortName leaves out the pod, which has a column of its own.
	ShortName string
	Unwell    bool
	// Fill is nil without a memory limit.
	Fill *fill
}

// pool is one counted resource.
type pool struct {
	report.Resource
	// Free is below 0 if the resource is over-committed.
	Free int64
	Fill *fill
}

// fill is how much of a limit is in use.
type fill struct {
	Percent int
	// Level is a class of the style sheet.
	Level string
}

func newView(node report.Node, links Links) view {
	v := view{Node: node, Links: links, Version: version.Version}
	containers, unwell := report.UnwellFirst(node.Containers)
	v.Unwell = unwell
	for _, c := range containers {
		r := row{Container: c, ShortName: c.Name, Unwell: report.IsUnwell(c)}
		if c.Pod != "" {
			v.HasPods = true
			r.ShortName = strings.TrimPrefix(c.Name, c.Namespace+"/"+c.Pod+"/")
		}
		if c.MemoryBytes != nil && c.MemoryLimitBytes != nil {
			r.Fill = newFill(float64(*c.MemoryBytes), float64(*c.MemoryLimitBytes))
		}
		v.CPUCores = add(v.CPUCores, c.CPUCores)
		v.MemoryBytes = add(v.MemoryBytes, c.MemoryBytes)
		v.Rows = append(v.Rows, r)
	}
	for _, r := range node.Resources {
		v.Pools = append(v.Pools, pool{r, r.Allocatable - r.Requested, newFill(float64(r.Requested), float64(r.Allocatable))})
	}
	return v
}

func newFill(used, limit float64) *fill {
	if limit <= 0 {
		return nil
	}
	f := &fill{Percent: int(100 * used / limit), Level: "good"}
	switch {
	case f.Percent >= 90:
		f.Level = "bad"
	case f.Percent >= 75:
		f.Level = "warn"
	}
	return f
}

func add[Number float64 | uint64](sum, value *Number) *Number {
	switch {
	case value == nil:
		return sum
	case sum == nil:
		return value
	}
	return new(*sum + *value)
}
