package collector

import (
	"github.com/prometheus/common/version"

	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
)

var machineFamilies = []family{
	gauge("machine_cpu_cores", "Logical CPUs that are online.",
		noFiles, machineCount(func(m *host.Machine) int { return m.CPUs })).with(machineSize),
	gauge("machine_cpu_physical_cores", "Physical CPU cores that are online.",
		noFiles, machineCount(func(m *host.Machine) int { return m.Cores })).with(machineSize),
	gauge("machine_cpu_sockets", "CPU sockets in use.",
		noFiles, machineCount(func(m *host.Machine) int { return m.Sockets })).with(machineSize),
	gauge("machine_memory_bytes", "Memory of the machine.",
		noFiles, func(r *reading, out *emitter) { out.addKnown(r.machineLabels, known(r.machine.Memory)) }).with(machineSize),
	gauge("machine_swap_bytes", "Swap space of the machine.",
		noFiles, func(r *reading, out *emitter) { out.addKnown(r.machineLabels, known(r.machine.Swap)) }).with(machineSize),
	gauge("machine_scrape_error", "1 if some of the machine's figures could not be read, else 0.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, oneIf(r.machineIncomplete)) }).with(machineSize),
	gauge("cadvisor_version_info", "Always 1. Its labels have the versions of the kernel, the system and this exporter.",
		noFiles, func(r *reading, out *emitter) { out.add(r.versionLabels, 1) }),
}

func machineCount(get func(*host.Machine) int) seriesFunc {
	return func(r *reading, out *emitter) {
		if n := get(&r.machine); n > 0 {
			out.add(r.machineLabels, float64(n))
		}
	}
}

// machineReader reads the machine's own values.
type machineReader struct {
	paths    host.Paths
	faults   *faults.Recorder
	identity host.Identity
	last     host.Machine

	labels, versionLabels *exposition.Labels
}

func newMachineReader(paths host.Paths, config Config) *machineReader {
	id := paths.Identity(config.MachineIDFiles, config.BootIDFiles)
	label := func(name, text string) exposition.Label {
		return exposition.Label{Name: name, Value: exposition.Cut(exposition.Value(text), maxValueLength)}
	}
	return &machineReader{
		paths: paths, faults: config.Faults, identity: id,
		labels: exposition.NewLabels([]exposition.Label{
			label("boot_id", id.BootID), label("machine_id", id.MachineID), label("system_uuid", id.SystemUUID),
		}),
		versionLabels: exposition.NewLabels([]exposition.Label{
			label("cadvisorVersion", version.Version), label("cadvisorRevision", version.Revision),
			label("dockerVersion", ""), label("kernelVersion", id.Kernel), label("osVersion", id.OS),
		}),
	}
}

func (m *machineReader) read(r *reading) {
	var err error
	m.last, err = m.paths.Machine(m.last)
	if err != nil {
		r.machineIncomplete = true
		m.faults.Record(faults.OfRead(err), "Cannot read the machine's CPUs or memory; see --path.procfs and --path.sysfs", err)
	}
	r.machine = m.last
}

// completeRoot gives id="/" the machine's size as its limits. The root of v2 also lacks the
// files for swap and for kills, of which the machine has the values.
func (m *machineReader) completeRoot(root *cgroupfs.MemoryStats, parts cgroupfs.Parts) {
	machine := m.last
	root.Limit = known(machine.Memory)
	root.SwapLimit = known(machine.Swap)
	if !root.Swap.IsKnown() && root.Usage.IsKnown() && machine.Swap != nil && machine.SwapFree != nil {
		root.Swap = cgroupfs.Known(*machine.Swap - min(*machine.Swap, *machine.SwapFree))
	}
	if !root.OOMKills.IsKnown() && parts&cgroupfs.OOMKills != 0 {
		root.OOMKills = knownIf(m.paths.MachineOOMKills())
	}
}
