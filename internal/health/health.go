// Package health says how each run ended, and why a container is unwell. It is a pure function of
// the node's snapshot, the figures of disks and cgroups, and the time: it reads nothing and remembers nothing.
package health

import (
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

// Subject is a container that stands for its service, the space that it writes to, and its cgroup, which may be nil.
type Subject struct {
	*node.Container
	Space  *disk.Space
	Cgroup *Cgroup
}

// Judge returns the conditions of each of a node's subjects.
func Judge(subjects []Subject, storage *disk.Account, marks Watermarks, now time.Time) [][]Condition {
	conditions := make([][]Condition, len(subjects))
	finder := diskFinder{subjects: subjects, storage: storage, marks: marks, largest: map[string]string{}}
	near := findNearLimits(subjects)
	var disks []Disk
	for i, s := range subjects {
		disks = finder.appendDisks(disks[:0], s)
		conditions[i] = Conditions(s.Container, disks, marks, now)
		conditions[i] = near.appendConditions(conditions[i], s)
	}
	deferToDependencies(subjects, conditions)
	tellFirstOfEachController(subjects, conditions)
	return conditions
}
