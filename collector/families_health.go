package collector

import "container_exporter/internal/disk"

var healthFamilies = []family{
	gauge("container_condition", "1 while the condition holds for the container. Only the disk watermarks have a device.",
		noFiles, eachWorkload(conditions), "condition", "device", "reason"),
	gauge("container_exit_code", "Exit code of the container's last exit.",
		noFiles, eachWorkload(exitCode)),
	counter("container_restarts_total", "Restarts of the container. It has no id, so that it is one series across them.",
		noFiles, eachWorkload(restarts)),
	gauge("container_volume_size_bytes", "Size of the file system that holds a writable volume.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Size }), "device", "mountpoint"),
	gauge("container_volume_used_bytes", "Space used on the file system that holds a writable volume.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Used }), "device", "mountpoint"),
	gauge("container_volume_available_bytes", "Space that any user may still take on the file system that holds a writable volume.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Available }), "device", "mountpoint"),
}

var resourceFamilies = []family{
	gauge("machine_resource_capacity", "How many of a counted resource the node has.",
		noFiles, eachResource(func(r *resource) (int64, bool) { return r.Capacity, true }), "resource"),
	gauge("machine_resource_allocatable", "How many of a counted resource the node offers to containers.",
		noFiles, eachResource(func(r *resource) (int64, bool) { return r.Allocatable, true }), "resource"),
	gauge("machine_resource_requested", "How many of a counted resource are held.",
		noFiles, eachResource(func(r *resource) (int64, bool) { return r.requested, r.hasRequested }), "resource"),
	gauge("container_resource_requests", "How many of a counted resource the container asks for.",
		noFiles, eachWorkload(resourceRequests), "resource"),
}

func eachWorkload(series func(w *workload, out *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.workloads {
			series(&r.workloads[i], out)
		}
	}
}

func conditions(w *workload, out *emitter) {
	for _, c := range w.conditions {
		out.add(w.labels, 1, string(c.Type), c.Device, string(c.Reason))
	}
}

func exitCode(w *workload, out *emitter) {
	if w.LastEnded != nil {
		out.add(w.labels, float64(w.LastEnded.Exit.Code))
	}
}

func restarts(w *workload, out *emitter) {
	if w.lastingLabels != nil {
		out.add(w.lastingLabels, float64(w.Container.Restarts))
	}
}

func eachVolume(get func(*disk.Usage) uint64) seriesFunc {
	return eachWorkload(func(w *workload, out *emitter) {
		for _, v := range w.volumes {
			out.add(w.labels, float64(get(v.usage)), v.device, v.mountpoint)
		}
	})
}

func eachResource(get func(*resource) (int64, bool)) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.resources {
			if n, ok := get(&r.resources[i]); ok {
				out.add(r.machineLabels, float64(n), r.resources[i].Name)
			}
		}
	}
}

func resourceRequests(w *workload, out *emitter) {
	for _, request := range w.requests {
		out.add(w.labels, float64(request.Quantity), request.Resource)
	}
}
