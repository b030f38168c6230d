package collector

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/relabel"
)

// Config says what a [Collector] reads and serves.
type Config struct {
	Cgroups *cgroupfs.FS
	Node    *node.Node
	Mode    relabel.Mode
	// Groups are served besides the families that always are. A group that is off reads nothing.
	Groups []Group
	// KeepFamily picks among those families, by name. What only the others need is not read. Nil keeps all.
	KeepFamily func(name string) bool
	// Faults has the counts of container_exporter_errors_total.
	Faults *faults.Recorder

	Paths host.Paths
	// MachineIDFiles and BootIDFiles replace the usual files. The first readable one counts.
	MachineIDFiles, BootIDFiles []string

	// ContainersOnly leaves out the cgroups that are neither a container, the root, nor under Prefixes.
	ContainersOnly bool
	OmitRoot       bool
	// OmitPods leaves out what a pod has besides its containers, but for its network's series.
	OmitPods bool
	// Prefixes adds the cgroups whose paths begin with one of them.
	Prefixes []string
	// ExcludedInterfaces has patterns, as for [path.Match], of the host's interfaces to leave out
	// besides veth*, docker* and nerdctl*.
	ExcludedInterfaces []string
	// KeepLabel picks the container labels that the mode sees, by key. Nil keeps all, of which
	// [relabel.Mode.AddsAllowed] adds none.
	KeepLabel func(key string) bool
	// RevealLabels lists the keys whose values are served as they are. The mode sees the others
	// redacted.
	RevealLabels []string

	// MaxOpenFiles is how many cgroup files may stay open between scrapes.
	MaxOpenFiles int
	// LowWatermark and HighWatermark are the parts of a file system, up to 1, past which it
	// is a condition.
	LowWatermark, HighWatermark float64
	// MeasuredBindMounts lists the host's directories in which bind mounts are measured like volumes.
	// Each may be a pattern, as for [path.Match].
	MeasuredBindMounts []string
	// PeakInterval is how often the group [Peaks] samples, and PeakWindow how long a peak shows.
	PeakInterval, PeakWindow time.Duration
	// Resources declares counted resources and their capacity. A running container holds
	// as much of one as its label of the same name says.
	Resources map[string]int64
}

func (c Config) check() error {
	for _, group := range slices.AppendSeq(slices.Clone(c.Groups), maps.Keys(c.Mode.Groups)) {
		if !slices.Contains(Groups(), group) {
			return fmt.Errorf("unknown group %q; the known ones are %v", group, Groups())
		}
	}
	for _, pattern := range c.ExcludedInterfaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is no pattern of an interface's name; use *, ? and [a-z], as in cali*", pattern)
		}
	}
	return nil
}

func (c Config) has(group Group) bool { return slices.Contains(c.Groups, group) }

// omitsPod tells whether to leave out a pod's own cgroup and its sandbox. The pod may be nil.
func (c Config) omitsPod(pod *node.Pod) bool { return c.OmitPods && (pod == nil || !pod.RunsInSandbox) }

// omitsSandbox is false for a container that is none, and for nil.
func (c Config) omitsSandbox(container *node.Container) bool {
	return c.OmitPods && container != nil && container.IsSandbox() && c.omitsPod(container.Pod)
}
