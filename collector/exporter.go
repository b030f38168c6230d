package collector

import (
	"slices"

	"container_exporter/internal/node"
)

var exporterFamilies = []family{
	gauge("container_exporter_scrape_duration_seconds", "Time that this scrape took to read the kernel's files.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, r.took.Seconds()) }),
	gauge("container_exporter_uptime_seconds", "Time since the exporter started. The shipped rules use it to keep alerts firing across a restart.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, r.uptime.Seconds()) }),
	gauge("container_exporter_cgroups", "Cgroups that this scrape found, including those that are not exported.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.cgroups)) }),
	gauge("container_exporter_nameless_cgroups", "Running containers that no runtime has named.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.Nameless)) }),
	gauge("container_exporter_held_files", "Cgroup files that are held open between scrapes.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.heldFiles)) }),
	gauge("container_exporter_inotify_watches", "Cgroup directories that inotify watches for new children and changed limits.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, float64(r.watches)) }),
	counter("container_exporter_errors_total", "Errors in reading or exporting metrics, by cause.",
		noFiles, errorCounts, "cause"),
	gauge("container_exporter_runtime_up", "1 if every socket of the runtime answers, else 0. Absent until the first connection succeeds or fails. Rootless runtimes do not count.",
		noFiles, eachRuntime(runtimeUp), "runtime"),
	counter("container_exporter_runtime_errors_total", "Failed and lost connections to the runtime, and records that cannot be read, by cause.",
		noFiles, eachRuntime(runtimeErrors), "cause", "runtime"),
}

func errorCounts(r *reading, out *emitter) {
	for cause, count := range r.faults.All() {
		out.add(noLabels, float64(count), string(cause))
	}
}

// eachRuntime gives series the endpoints of all runtimes, once for each runtime that has one.
func eachRuntime(series func(node.Runtime, []node.Endpoint, *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		endpoints := r.endpoints()
		for i, e := range endpoints {
			if !slices.ContainsFunc(endpoints[:i], func(earlier node.Endpoint) bool { return earlier.Runtime == e.Runtime }) {
				series(e.Runtime, endpoints, out)
			}
		}
	}
}

func runtimeUp(runtime node.Runtime, endpoints []node.Endpoint, out *emitter) {
	var isUp, isConnecting, isDown bool
	for _, e := range endpoints {
		switch {
		case e.Runtime != runtime, e.User != "": // A user's is down whenever that user likes.
		case e.Up:
			isUp = true
		case e.IsConnecting():
			isConnecting = true
		default:
			isDown = true
		}
	}
	if isDown || isUp && !isConnecting {
		out.add(noLabels, oneIf(!isDown), string(runtime))
	}
}

func runtimeErrors(runtime node.Runtime, endpoints []node.Endpoint, out *emitter) {
	for _, cause := range node.Cause("").Values() {
		var count uint64
		for _, e := range endpoints {
			if e.Runtime == runtime {
				count += e.Failures.Of(cause)
			}
		}
		out.add(noLabels, float64(count), string(cause), string(runtime))
	}
}
