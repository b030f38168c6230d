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
	"container_exporter/internal/lifecycle"
	"container_exporter/internal/node"
	"container_exporter/internal/resources"
)

// reading is all that one scrape knows. Once taken, it does not change while it has users.
type reading struct {
	users int // Guarded by the collector's lock.
	parts cgroupfs.Parts

	time time.Time
	took time.Duration
	view *node.View
	runs *lifecycle.View

	// samples has the cgroups that are served, the root first if it is one of them.
	samples   []sample
	ended     []runSeries
	workloads []workload
	resources []resources.Resource

	// filesystems and disks are the root's, and empty if that is not served.
	filesystems []filesystem
	disks       []diskStats

	machine                      host.Machine
	topology                     topology
	machineLabels, versionLabels *exposition.Labels

	incomplete, machineIncomplete bool
	cgroups, nameless             int
	heldFiles, watches            int
	faults                        faults.Counts[faults.Cause]
}

// sample is what was read of one cgroup.
type sample struct {
	cgroupfs.Stats
	err    error // From reading Stats.
	labels *exposition.Labels
	cgroup *cgroupState // For the scanner alone, but for its path.
	// container is nil for a cgroup that is none.
	container        *node.Container
	created, started time.Time

	// devices has an entry for each of IO.
	devices     []*device
	interfaces  []host.Interface
	layer, logs directory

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

// filesystem is how full one file system is. usage is nil if that is unknown.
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

// workload is a container as the groups health and resources serve it.
type workload struct {
	node.Workload
	// lastRun is the run that has its last exit, or nil.
	lastRun *lifecycle.Run
	// isActive is false for one that ended long ago, of which only the state is served.
	isActive bool
	cgroup   string
	labels   *exposition.Labels
	// lastingLabels are the same across restarts. They are nil where it has no count of them.
	lastingLabels *exposition.Labels
	conditions    []lifecycle.Condition
	layer, logs   directory
	isReadOnly    bool
	volumes       []volume
	requests      []node.Holding
}

// directory is a container's layer, logs or volume. The zero value is none.
type directory struct {
	*disk.Directory
	filesystem
	// size is what its own files take. It is unknown while the group disk is off.
	size value
}

func (d *directory) bytes() uint64 {
	n, _ := d.size.Get()
	return n
}

type volume struct {
	directory
	// name is empty for one that is not measured.
	mountpoint, name string
}

// reset empties the reading, and keeps its buffers.
func (r *reading) reset(now time.Time, view *node.View) {
	r.time, r.view = now, view
	r.samples, r.ended, r.workloads = r.samples[:0], r.ended[:0], r.workloads[:0]
	r.filesystems, r.disks, r.resources = r.filesystems[:0], r.disks[:0], nil
	r.incomplete, r.machineIncomplete, r.nameless = false, false, 0
}

// root returns the sample of id="/", or nil.
func (r *reading) root() *sample {
	if len(r.samples) == 0 || r.samples[0].cgroup.path != "/" {
		return nil
	}
	return &r.samples[0]
}

// addSample adds one that is yet to be read, with the buffers of an earlier reading's.
func (r *reading) addSample(n *cgroupState) {
	r.samples = slices.Grow(r.samples, 1)[:len(r.samples)+1]
	s := &r.samples[len(r.samples)-1]
	*s = sample{cgroup: n, container: n.container, Stats: s.Stats, devices: s.devices[:0], interfaces: s.interfaces[:0]}
}

func (r *reading) addWorkload(of node.Workload) {
	r.workloads = slices.Grow(r.workloads, 1)[:len(r.workloads)+1]
	w := &r.workloads[len(r.workloads)-1]
	*w = workload{Workload: of, lastRun: r.runs.OfExit(of.LastEnded), volumes: w.volumes[:0]}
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
