package collector

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/expo"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"

	"github.com/prometheus/common/version"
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

// setRootMemory gives id="/" the machine's size as its limits, and on v2 the machine's swap.
func (s *sample) setRootMemory(machine host.Machine) {
	s.Memory.Limit, s.Memory.SwapLimit = known(machine.Memory), known(machine.Swap)
	if !s.Memory.Swap.IsKnown() && s.Memory.Usage.IsKnown() && machine.Swap != nil && machine.SwapFree != nil {
		s.Memory.Swap = cgroupfs.Known(*machine.Swap - min(*machine.Swap, *machine.SwapFree))
	}
}
