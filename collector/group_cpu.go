package collector

import (
	"fmt"
	"sync"

	"container_exporter/cgroupfs"
)

// CPU is the group of CPU time and throttling.
const CPU Group = "cpu"

var cpuGroup = group{name: CPU, onByDefault: true, families: []family{
	counter("container_cpu_usage_seconds_total", "CPU time used: in total, or with the group percpu on cgroup v1, on each CPU.",
		cgroupfs.CPUTotal, eachCgroup(cpuUsage), "cpu"),
	counter("container_cpu_user_seconds_total", "CPU time used in user mode.",
		cgroupfs.CPUModes, nanoseconds(func(s *sample) value { return s.CPU.User })),
	counter("container_cpu_system_seconds_total", "CPU time used in the kernel.",
		cgroupfs.CPUModes, nanoseconds(func(s *sample) value { return s.CPU.System })),
	counter("container_cpu_cfs_periods_total", "Periods of the CPU quota in which the cgroup ran.",
		cgroupfs.CPUThrottling, perCgroup(func(s *sample) value { return s.withQuota(s.CPU.Periods) })),
	counter("container_cpu_cfs_throttled_periods_total", "Periods in which the CPU quota ran out.",
		cgroupfs.CPUThrottling, perCgroup(func(s *sample) value { return s.withQuota(s.CPU.ThrottledPeriods) })),
	counter("container_cpu_cfs_throttled_seconds_total", "Time spent waiting because the CPU quota had run out.",
		cgroupfs.CPUThrottling, nanoseconds(func(s *sample) value { return s.withQuota(s.CPU.Throttled) })),
	counter("container_cpu_cfs_burst_periods_total", "Periods in which CPU quota that had been saved up was used.",
		cgroupfs.CPUThrottling, perCgroup(func(s *sample) value { return s.withQuota(s.CPU.BurstPeriods) })),
	counter("container_cpu_cfs_burst_seconds_total", "CPU time used beyond the quota, from what had been saved up.",
		cgroupfs.CPUThrottling, nanoseconds(func(s *sample) value { return s.withQuota(s.CPU.Burst) })),
}}

// PerCPU is the group that splits the CPU time of cgroup v1 by CPU. It needs [CPU].
const PerCPU Group = "percpu"

var perCPUGroup = group{name: PerCPU, onByDefault: true}

func (s *sample) withQuota(v value) value {
	if !s.CPU.Quota.IsKnown() {
		return value{}
	}
	return v
}

// cpuUsage has no series for a CPU that was never used, as v1 lists all that could be plugged in.
func cpuUsage(s *sample, out *emitter) {
	if total, _ := s.CPU.Usage.Get(); total > 0 && len(s.CPU.PerCPU) == 0 {
		out.add(s.labels, seconds(total), "total")
	}
	for cpu, used := range s.CPU.PerCPU {
		if used > 0 {
			out.add(s.labels, seconds(used), cpuName(cpu))
		}
	}
}

// commonCPUNames spares most machines a formatted string for each series.
var commonCPUNames = sync.OnceValue(func() []string {
	names := make([]string, 512)
	for cpu := range names {
		names[cpu] = fmt.Sprintf("cpu%02d", cpu)
	}
	return names
})

func cpuName(cpu int) string {
	if names := commonCPUNames(); cpu < len(names) {
		return names[cpu]
	}
	return fmt.Sprintf("cpu%02d", cpu)
}
