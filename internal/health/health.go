// Package health says how each run ended, and why a container is unwell. It is a pure function of
// the node's snapshot, the disks' figures and the time: it reads nothing and remembers nothing.
package health

import (
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

// Subject is a container that stands for its service, and the space that it writes to.
type Subject struct {
	*node.Container
	Space *disk.Space
}

// Judge returns the conditions of each of a node's subjects.
func Judge(subjects []Subject, marks Watermarks, now time.Time) [][]Condition {
	conditions := make([][]Condition, len(subjects))
	finder := diskFinder{subjects: subjects, marks: marks}
	var disks []Disk
	for i, s := range subjects {
		disks = finder.appendDisks(disks[:0], s)
		conditions[i] = Conditions(s.Container, disks, marks, now)
	}
	return conditions
}
