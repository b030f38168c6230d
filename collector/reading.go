package collector

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/exposition"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/resources"
)

// reading is all that one scrape knows. Once taken, it does not change while it has users.
type reading struct {
	users int // Guarded by the collector's lock.
	parts cgroupfs.Parts

	time   time.Time
	took   time.Duration
	uptime time.Duration
	// Observation's cgroups are for the readers alone: the next reading changes them.
	node.Observation

	// samples has the cgroups that are served, the root first if it is one of them.
	samples []sample
	// sandboxes has those of which only the network is served. Their cgroups are not read.
	sandboxes []sample
	// vanished has those that were removed between the walk and the reading of their files.
	vanished    []*node.Cgroup
	ended       []endedSeries
	containers  []containerSample
	ownerAlerts []ownerAlert
	resources   []resources.Resource

	// filesystems and disks are the root's, and empty if that is not served.
	filesystems []filesystem
	disks       []diskStats
	// storage is nil unless it is asked for, and oldestSize is zero if no size can change.
	storage    *disk.Account
	oldestSize time.Time

	machine                      host.Machine
	topology                     topology
	machineLabels, versionLabels *exposition.Labels

	incomplete, machineIncomplete bool
	errs                          []error
	cgroups                       int
	heldFiles, watches            int
	faults                        faults.Counts[faults.Cause]
}

// sample is what was read of one cgroup.
type sample struct {
	cgroupfs.Stats
	err    error // From reading Stats.
	labels *exposition.Labels
	// cgroup is for the readers alone, but for its path.
	cgroup *node.Cgroup
	// container is nil for a cgroup that is none.
	container        *node.Container
	created, started time.Time
	// isUnused is true if the cgroup says nothing of its container's usage or limits. Stats is then unknown.
	isUnused bool

	// devices has an entry for each of IO.
	devices     []*device
	interfaces  []host.Interface
	layer, logs disk.Measured

	files, sockets value
	fileLimit      int64
	hasFileLimit   bool

	peak         peak
	hasScheduled bool
	scheduled    procfs.ProcSchedstat
	tasks        *taskStates
	protocols    protocols
}

// device has the label values of a block device.
type device struct{ name, major, minor string }

// filesystem is how full one file system is.
type filesystem struct {
	device string
	usage  *disk.Usage
}

// diskStats has the kernel's counters for the device of a file system.
type diskStats struct {
	blockdevice.IOStats
	device string
	number cgroupfs.Device
}

// reset empties the reading, and keeps its buffers.
func (r *reading) reset(now time.Time) {
	r.dropSeries()
	r.time = now
	r.Observation = node.Observation{}
	r.errs = r.errs[:0]
	r.incomplete = false
	r.machineIncomplete = false
}

// dropSeries leaves only the machine's and the exporter's own.
func (r *reading) dropSeries() {
	r.samples = r.samples[:0]
	r.sandboxes = r.sandboxes[:0]
	r.vanished = r.vanished[:0]
	r.ended = r.ended[:0]
	r.containers = r.containers[:0]
	r.ownerAlerts = nil
	r.filesystems = r.filesystems[:0]
	r.disks = r.disks[:0]
	r.storage = nil
	r.oldestSize = time.Time{}
	r.resources = nil
	r.incomplete = true
}

// endpoints returns none if the reading failed before the node was observed.
func (r *reading) endpoints() []node.Endpoint {
	if r.Snapshot == nil {
		return nil
	}
	return r.Endpoints()
}

// root returns the sample of id="/", or nil.
func (r *reading) root() *sample {
	if len(r.samples) == 0 || r.samples[0].cgroup.Path() != "/" {
		return nil
	}
	return &r.samples[0]
}

// mayOwnNetwork yields the samples and then the sandboxes.
func (r *reading) mayOwnNetwork(yield func(*sample) bool) {
	for _, samples := range [...][]sample{r.samples, r.sandboxes} {
		for i := range samples {
			if !yield(&samples[i]) {
				return
			}
		}
	}
}

// appendSample adds one that is yet to be read, with the buffers of an earlier reading's.
func appendSample(samples []sample, g *node.Cgroup) []sample {
	samples = slices.Grow(samples, 1)[:len(samples)+1]
	s := &samples[len(samples)-1]
	*s = sample{cgroup: g, container: g.Container, Stats: s.Stats, devices: s.devices[:0], interfaces: s.interfaces[:0]}
	return samples
}

// addContainer also reuses an earlier reading's buffers.
func (r *reading) addContainer(of *node.Container) {
	r.containers = slices.Grow(r.containers, 1)[:len(r.containers)+1]
	c := &r.containers[len(r.containers)-1]
	*c = containerSample{Container: of, space: disk.Space{Volumes: c.space.Volumes[:0]}}
}

// run returns the last run of the sample's container, or nil.
func (s *sample) run() *node.Run {
	if s.container == nil {
		return nil
	}
	return s.container.LastRun()
}

// keepIf filters a slice in place. It swaps, so that each element keeps its own buffers.
func keepIf[T any](all []T, keep func(*T) bool) []T {
	kept := 0
	for i := range all {
		if keep(&all[i]) {
			all[kept], all[i] = all[i], all[kept]
			kept++
		}
	}
	return all[:kept]
}

func known(n *uint64) value {
	if n == nil {
		return value{}
	}
	return cgroupfs.Known(*n)
}

func knownIf(n uint64, isKnown bool) value {
	if !isKnown {
		return value{}
	}
	return cgroupfs.Known(n)
}
