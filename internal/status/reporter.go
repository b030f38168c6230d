package status

import (
	"context"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/exposition"
	"container_exporter/internal/health"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/resources"
)

// A report measures rates over a time between these.
const (
	// ShortestWindow is a whole number of the quota's usual periods, so that a throttled container shows its quota.
	ShortestWindow = 500 * time.Millisecond
	// longestWindow spans the page's time between two requests. A rate over more would not be the present one.
	longestWindow = 5 * time.Second
)

// Parts are read for a report even if no chosen family needs them: a limit that is missing
// there would look like no limit.
const Parts = cgroupfs.CPUTotal | cgroupfs.CPUQuota | cgroupfs.CPUPeriod | cgroupfs.CPUThrottling |
	cgroupfs.MemoryTotal | cgroupfs.MemoryBreakdown | cgroupfs.MemoryLimit |
	cgroupfs.CPUPressure | cgroupfs.MemoryPressure | cgroupfs.IOPressure | cgroupfs.IOBytes | health.Parts

// Reading is what a report needs of a scrape's.
type Reading struct {
	Time       time.Time
	Endpoints  []node.Endpoint
	Containers []ContainerReading
	Cgroups    []CgroupReading
	Resources  []resources.Resource
	// Storage is nil if the group disk is off.
	Storage *disk.Account
	// OldestSize is when the oldest size that can change was measured, or zero.
	OldestSize time.Time
	HealthOff  bool
}

// ContainerReading is a container that has series.
type ContainerReading struct {
	*node.Container
	Labels     *exposition.Labels
	Space      *disk.Space
	Conditions []health.Condition
}

// CgroupReading is what was read of a container's cgroup.
type CgroupReading struct {
	*cgroupfs.Stats
	Cgroup     *cgroupfs.Cgroup
	Container  *node.Container
	Interfaces []host.Interface
}

// Reporter makes reports, and remembers the last one's counters for the next one's rates. It is safe for concurrent use.
type Reporter struct {
	cgroups *cgroupfs.FS
	read    func(use func(*Reading))

	mu sync.Mutex
	// last is replaced, and never changed.
	last baseline
}

// NewReporter takes a function that takes a reading, which is valid while use runs.
func NewReporter(cgroups *cgroupfs.FS, read func(use func(*Reading))) *Reporter {
	return &Reporter{cgroups: cgroups, read: read}
}

// Report describes the node, with rates since the last report. If that is too old, it takes a first
// reading, and waits unless ctx ends.
func (r *Reporter) Report(ctx context.Context) Node {
	r.mu.Lock()
	before := r.last
	r.mu.Unlock()
	if time.Since(before.time) > longestWindow {
		r.read(func(first *Reading) { before = baselineOf(first) })
	}
	select {
	case <-ctx.Done():
	case <-time.After(ShortestWindow - time.Since(before.time)):
	}
	var report Node
	r.read(func(now *Reading) {
		use := newUsage(r.cgroups, before, now)
		r.mu.Lock()
		r.last = use.now
		r.mu.Unlock()
		report = describe(now, use)
	})
	return report
}
