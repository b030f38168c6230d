package collector

import (
	"github.com/prometheus/common/version"

	"container_exporter/cgroupfs"
	"container_exporter/internal/expo"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
)

// machineScanner reads the machine's own figures.
type machineScanner struct {
	paths    host.Paths
	faults   *faults.Recorder
	identity host.Identity
	last     host.Machine

	labels, versionLabels *expo.Labels
}

func newMachineScanner(paths host.Paths, config Config, recorder *faults.Recorder) *machineScanner {
	id := paths.Identity(config.MachineIDFiles, config.BootIDFiles)
	label := func(name, text string) expo.Label {
		return expo.Label{Name: name, Value: expo.Cut(expo.Value(text), maxValueLength)}
	}
	return &machineScanner{
		paths: paths, faults: recorder, identity: id,
		labels: expo.NewLabels([]expo.Label{
			label("boot_id", id.BootID), label("machine_id", id.MachineID), label("system_uuid", id.SystemUUID),
		}),
		versionLabels: expo.NewLabels([]expo.Label{
			label("cadvisorVersion", version.Version), label("cadvisorRevision", version.Revision),
			label("dockerVersion", ""), label("kernelVersion", id.Kernel), label("osVersion", id.OS),
		}),
	}
}

func (m *machineScanner) read(r *reading) {
	var err error
	if m.last, err = m.paths.Machine(m.last); err != nil {
		r.machineIncomplete = true
		m.faults.Record(faults.OfRead(err), "Cannot read the machine's CPUs or memory; see --path.procfs and --path.sysfs", err)
	}
	r.machine, r.machineLabels, r.versionLabels = m.last, m.labels, m.versionLabels
}

// completeRoot gives id="/" the machine's size as its limits. The root of v2 also lacks the
// files for swap and for kills, of which the machine has the figures.
func (m *machineScanner) completeRoot(root *cgroupfs.MemoryStats, parts cgroupfs.Parts) {
	machine := m.last
	root.Limit, root.SwapLimit = known(machine.Memory), known(machine.Swap)
	if !root.Swap.IsKnown() && root.Usage.IsKnown() && machine.Swap != nil && machine.SwapFree != nil {
		root.Swap = cgroupfs.Known(*machine.Swap - min(*machine.Swap, *machine.SwapFree))
	}
	if !root.OOMKills.IsKnown() && parts&cgroupfs.OOMKills != 0 {
		root.OOMKills = knownIf(m.paths.MachineOOMKills())
	}
}
