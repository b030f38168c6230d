package collector

import (
	"container_exporter/internal/disk"
	"container_exporter/internal/lifecycle"
	"container_exporter/internal/node"
)

// Health is the group of conditions, exits, restarts and volumes.
const Health Group = "health"

var healthGroup = group{name: Health, onByDefault: true, reports: true, newReader: newHealthReader, families: []family{
	gauge("container_condition", "1 while the condition holds for the container. Only a file system's watermarks have a device, and only some endings are exempt.",
		noFiles, eachWorkload(conditions), "condition", "device", "exempt", "reason").with(sizes),
	gauge("container_state", "1 for the container's state, for as long as its runtime keeps it.",
		noFiles, eachWorkload(state), "state"),
	gauge("container_exit_code", "Exit code of the container's last exit.",
		noFiles, eachWorkload(exitCode)),
	gauge("container_exit_time_seconds", "Unix time at which the container's last run ended.",
		noFiles, eachLastRun(func(r *lifecycle.Run) (float64, bool) { return float64(r.EndedAt.UnixMilli()) / 1000, true })),
	gauge("container_exit_duration_seconds", "How long the container's last run took.",
		noFiles, eachLastRun(runSeconds)),
	gauge("container_exit_cpu_usage_seconds", "CPU time that the container's last run used. Absent if its final reading was missed.",
		noFiles, eachLastRun(runCPUSeconds)),
	gauge("container_exit_memory_peak_bytes", "Most memory that the container's last run used, with the page cache. Absent if its final reading was missed.",
		noFiles, eachLastRun(runPeakBytes)),
	counter("container_restarts_total", "Restarts of the container. It has no id, so that it is one series across them.",
		noFiles, eachWorkload(restarts)),
	gauge("container_volume_size_bytes", "Size of the file system that holds a writable volume, or of the volume's quota.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Size }), "device", "mountpoint"),
	gauge("container_volume_used_bytes", "Space that anything uses on the file system that holds a writable volume. The volume's own files are in container_volume_content_bytes.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Used }), "device", "mountpoint"),
	gauge("container_volume_available_bytes", "Space that any user may still take on the file system that holds a writable volume.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Available }), "device", "mountpoint"),
}}

func eachWorkload(series func(w *workload, out *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.workloads {
			series(&r.workloads[i], out)
		}
	}
}

func conditions(w *workload, out *emitter) {
	for _, c := range w.conditions {
		out.add(w.labels, 1, string(c.Type), c.Device, string(c.Exempt), string(c.Reason))
	}
}

func state(w *workload, out *emitter) {
	if name := stateOf(w.Container); name != "" {
		out.add(w.labels, 1, name)
	}
}

// stateOf is empty for a container that no runtime has, or whose state it does not know.
func stateOf(c *node.Container) string {
	switch {
	case !c.RemovedAt.IsZero():
		return ""
	case c.Paused:
		return "paused"
	}
	return string(c.State)
}

func (w *workload) exitCode() (int, bool) {
	if w.LastEnded == nil {
		return 0, false
	}
	return w.LastEnded.Exit.Code, w.LastEnded.Exit.Code != node.NoExitCode
}

func exitCode(w *workload, out *emitter) {
	if code, ok := w.exitCode(); ok && w.isActive {
		out.add(w.labels, float64(code))
	}
}

func eachLastRun(get func(*lifecycle.Run) (float64, bool)) seriesFunc {
	return eachWorkload(func(w *workload, out *emitter) {
		if w.lastRun == nil || !w.isActive {
			return
		}
		if v, ok := get(w.lastRun); ok {
			out.add(w.labels, v)
		}
	})
}

func runSeconds(r *lifecycle.Run) (float64, bool) {
	duration, ok := r.Duration()
	return duration.Seconds(), ok
}

func runCPUSeconds(r *lifecycle.Run) (float64, bool) {
	cpu, ok := r.Final.CPU.Get()
	return seconds(cpu), ok
}

func runPeakBytes(r *lifecycle.Run) (float64, bool) {
	peak, ok := r.Final.PeakMemory.Get()
	return float64(peak), ok
}

func restarts(w *workload, out *emitter) {
	if w.lastingLabels != nil {
		out.add(w.lastingLabels, float64(w.Container.Restarts))
	}
}

func eachVolume(get func(*disk.Usage) uint64) seriesFunc {
	return eachWorkload(func(w *workload, out *emitter) {
		for _, v := range w.volumes {
			if v.usage != nil && w.Container.State == node.Running {
				out.add(w.labels, float64(get(v.usage)), v.device, v.mountpoint)
			}
		}
	})
}

type healthReader struct {
	*scanner
	disks []lifecycle.Disk // Reused for each container.
}

func newHealthReader(s *scanner) reader {
	s.filesystems.want(disk.Wants{Containers: true})
	return &healthReader{scanner: s}
}

func (h *healthReader) read(r *reading) {
	h.filesystems.await(r)
	marks := lifecycle.Watermarks{Low: h.config.LowWatermark, High: h.config.HighWatermark}
	space := space{workloads: r.workloads, marks: marks}
	for i := range r.workloads {
		w := &r.workloads[i]
		h.disks = space.disksOf(w, h.disks[:0])
		w.conditions = lifecycle.Conditions(lifecycle.Facts{Workload: w.Workload, Current: r.runs.Last(w.Container), Ended: w.lastRun, Disks: h.disks}, marks, r.time)
	}
}
