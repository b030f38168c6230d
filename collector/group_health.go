package collector

import (
	"container_exporter/internal/disk"
	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

// Health is the group of conditions, exits, restarts and volumes.
const Health Group = "health"

var healthGroup = group{name: Health, onByDefault: true, reports: true, newReader: newHealthReader, families: []family{
	gauge("container_condition", "1 while the container has the condition. The label device is set only for a file system that is filling up. If exempt is set, the condition raises no alert.",
		health.Parts, eachContainer(conditions), "condition", "device", "exempt", "reason").with(sizes),
	gauge("container_alert", "1 while the service has a problem that raises the named alert. It has no id label, so it stays one series when the container is replaced.",
		health.Parts, both(eachContainer(alerts), ownerAlerts), "alert", "cause", "device", "reason").with(sizes),
	gauge("container_state", "1 for the container's current state: created, running, paused, restarting or exited.",
		noFiles, eachContainer(state), "state"),
	gauge("container_exit_code", "Exit code of the container's last exit.",
		noFiles, eachContainer(exitCode)),
	gauge("container_exit_reason", "1 for the reason and the cause of the container's last exit. The cause is empty if it is unknown.",
		noFiles, eachContainer(exitReason), "cause", "reason"),
	gauge("container_exit_time_seconds", "Unix time at which the container's last run ended.",
		noFiles, eachLastRun(func(r *node.Run) (float64, bool) { return float64(r.EndedAt.UnixMilli()) / 1000, true })),
	gauge("container_exit_duration_seconds", "How long the container's last run took.",
		noFiles, eachLastRun(runSeconds)),
	gauge("container_exit_cpu_usage_seconds", "CPU time that the container's last run used. Absent if its cgroup could not be read at the exit.",
		noFiles, eachLastRun(runCPUSeconds)),
	gauge("container_exit_memory_peak_bytes", "Peak memory of the container's last run, including the page cache. Absent if its cgroup could not be read at the exit. On cgroup v2 it needs Linux 5.19.",
		noFiles, eachLastRun(runPeakBytes)),
	counter("container_restarts_total", "Restarts of the container. It has no id label, so it stays one series across restarts.",
		noFiles, eachContainer(restarts)),
	gauge("container_volume_size_bytes", "Size of the file system that holds a writable volume, or of the volume's quota.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Size }), "device", "mountpoint"),
	gauge("container_volume_used_bytes", "Space used on the whole file system that holds a writable volume. For the volume's own files, see container_volume_content_bytes.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Used }), "device", "mountpoint"),
	gauge("container_volume_available_bytes", "Space available to non-root users on the file system that holds a writable volume.",
		noFiles, eachVolume(func(u *disk.Usage) uint64 { return u.Available }), "device", "mountpoint"),
}}

func conditions(c *containerSample, out *emitter) {
	for _, held := range c.conditions {
		out.add(c.labels, 1, string(held.Type), held.Device, string(held.Exempt), string(held.Reason))
	}
}

func state(c *containerSample, out *emitter) {
	if name := c.ShownState(); name != "" {
		out.add(c.labels, 1, name)
	}
}

func exitCode(c *containerSample, out *emitter) {
	if code, ok := c.ExitCode(); ok && c.isActive() {
		out.add(c.labels, float64(code))
	}
}

func exitReason(c *containerSample, out *emitter) {
	if ending, ok := health.Ending(c.Container); ok && c.isActive() {
		out.add(c.labels, 1, string(ending.Cause), string(ending.Reason))
	}
}

func eachLastRun(get func(*node.Run) (float64, bool)) seriesFunc {
	return eachContainer(func(c *containerSample, out *emitter) {
		run := c.LastCompleteRun()
		if run == nil || !c.isActive() {
			return
		}
		if v, ok := get(run); ok {
			out.add(c.labels, v)
		}
	})
}

func runSeconds(r *node.Run) (float64, bool) {
	duration, ok := r.Duration()
	return duration.Seconds(), ok
}

func runCPUSeconds(r *node.Run) (float64, bool) {
	cpu, ok := r.Final.CPU.Get()
	return seconds(cpu), ok
}

func runPeakBytes(r *node.Run) (float64, bool) {
	peak, ok := r.Final.PeakMemory.Get()
	return float64(peak), ok
}

func restarts(c *containerSample, out *emitter) {
	if c.lastingLabels != nil {
		out.add(c.lastingLabels, float64(c.RestartCount()))
	}
}

func eachVolume(get func(*disk.Usage) uint64) seriesFunc {
	return eachContainer(func(c *containerSample, out *emitter) {
		for _, v := range c.space.Volumes {
			if v.Usage != nil && c.State == node.Running {
				out.add(c.labels, float64(get(v.Usage)), v.Device, v.Mountpoint)
			}
		}
	})
}

type healthReader struct {
	filesystems *filesystems
	limits      *limitReader
	marks       health.Watermarks
	subjects    []health.Subject // Reused for each reading.
}

func newHealthReader(s setup) reader {
	s.filesystems.want(disk.Wants{Containers: true})
	return &healthReader{
		filesystems: s.filesystems,
		limits:      newLimitReader(s.tree),
		marks:       health.Watermarks{Low: s.config.LowWatermark, High: s.config.HighWatermark},
	}
}

func (h *healthReader) read(r *reading) {
	cgroups := h.limits.read(r)
	h.filesystems.await(r)
	clear(h.subjects)
	h.subjects = h.subjects[:0]
	for i := range r.containers {
		c := &r.containers[i]
		h.subjects = append(h.subjects, health.Subject{Container: c.Container, Space: &c.space, Cgroup: cgroups[c.Container]})
	}
	for i, conditions := range health.Judge(h.subjects, r.storage, h.marks, r.time) {
		r.containers[i].conditions = conditions
		r.containers[i].alerts = health.Alerting(conditions)
	}
}
