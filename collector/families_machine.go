package collector

import (
	"slices"

	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/inventory"
)

var machineFamilies = []family{
	gauge("machine_cpu_cores", "Logical CPUs that are online.",
		noFiles, machineCount(func(m *host.Machine) int { return m.CPUs })),
	gauge("machine_cpu_physical_cores", "Physical CPU cores that are online.",
		noFiles, machineCount(func(m *host.Machine) int { return m.Cores })),
	gauge("machine_cpu_sockets", "CPU sockets in use.",
		noFiles, machineCount(func(m *host.Machine) int { return m.Sockets })),
	gauge("machine_memory_bytes", "Memory of the machine.",
		noFiles, func(r *reading, out *emitter) { out.addKnown(r.machineLabels, known(r.machine.Memory)) }),
	gauge("machine_swap_bytes", "Swap space of the machine.",
		noFiles, func(r *reading, out *emitter) { out.addKnown(r.machineLabels, known(r.machine.Swap)) }),
	gauge("machine_scrape_error", "1 if some of the machine's figures could not be read, else 0.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, oneIf(r.machineIncomplete)) }),
	gauge("cadvisor_version_info", "Always 1. Its labels have the versions of the kernel, the system and this exporter.",
		noFiles, func(r *reading, out *emitter) { out.add(r.versionLabels, 1) }),
}

var exporterFamilies = []family{
	gauge("container_exporter_scrape_duration_seconds", "Time that this scrape took to read the kernel's files.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, r.took.Seconds()) }),
	gauge("container_exporter_cgroups", "Cgroups that this scrape found, served or not.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.cgroups)) }),
	gauge("container_exporter_held_files", "Cgroup files that are held open between scrapes.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.heldFiles)) }),
	counter("container_exporter_errors_total", "Failures to read or to serve something, by cause.",
		noFiles, errorCounts, "cause"),
	gauge("container_exporter_runtime_up", "1 if every socket of the runtime answers, else 0. Absent for one that was never found.",
		noFiles, eachRuntime(runtimeUp), "runtime"),
	counter("container_exporter_runtime_errors_total", "Failed and lost connections to the runtime, by cause.",
		noFiles, eachRuntime(runtimeErrors), "cause", "runtime"),
}

func machineCount(get func(*host.Machine) int) seriesFunc {
	return func(r *reading, out *emitter) {
		if n := get(&r.machine); n > 0 {
			out.add(r.machineLabels, float64(n))
		}
	}
}

func errorCounts(r *reading, out *emitter) {
	for i, cause := range faults.Causes {
		out.add(noLabels, float64(r.faults[i]), string(cause))
	}
}

// eachRuntime gives series the endpoints of all runtimes, once for each runtime that has one.
func eachRuntime(series func(inventory.Runtime, []inventory.Endpoint, *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		endpoints := r.view.Endpoints()
		for i, e := range endpoints {
			if !slices.ContainsFunc(endpoints[:i], func(earlier inventory.Endpoint) bool { return earlier.Runtime == e.Runtime }) {
				series(e.Runtime, endpoints, out)
			}
		}
	}
}

func runtimeUp(runtime inventory.Runtime, endpoints []inventory.Endpoint, out *emitter) {
	down := slices.ContainsFunc(endpoints, func(e inventory.Endpoint) bool { return e.Runtime == runtime && !e.Up })
	out.add(noLabels, oneIf(!down), string(runtime))
}

func runtimeErrors(runtime inventory.Runtime, endpoints []inventory.Endpoint, out *emitter) {
	for _, cause := range [...]inventory.Cause{inventory.Permission, inventory.Timeout, inventory.Unavailable} {
		var count uint64
		for _, e := range endpoints {
			if e.Runtime == runtime {
				count += e.Failures[cause]
			}
		}
		out.add(noLabels, float64(count), string(cause), string(runtime))
	}
}
