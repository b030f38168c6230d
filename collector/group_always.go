package collector

import (
	"slices"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// always is the group that cannot be turned off.
const always Group = "always"

var alwaysGroup = group{name: always, reports: true, newReader: newRunReader, families: slices.Concat(presenceFamilies, specFamilies, machineFamilies, exporterFamilies)}

var presenceFamilies = []family{
	gauge("container_last_seen",
		"Unix time at which the cgroup was last there. It stays for 5 minutes after a container ends.",
		noFiles, lastSeen),
	gauge("container_creation_time_seconds", "Unix time at which the container, or else the cgroup, was created.",
		noFiles, eachCgroup(func(s *sample, out *emitter) { out.add(s.labels, float64(s.created.Unix())) })),
	gauge("container_start_time_seconds", "Unix time at which the container last started, or else the cgroup was created.",
		noFiles, eachCgroup(func(s *sample, out *emitter) { out.add(s.labels, float64(s.started.Unix())) })),
	gauge("container_health_state", "Verdict of the container's health check: 1 healthy, 0 unhealthy or starting, -1 no check.",
		noFiles, eachCgroup(healthState)),
	gauge("container_scrape_error", "1 if this scrape lacks series that it should have, else 0.",
		noFiles, func(r *reading, out *emitter) { out.add(noLabels, oneIf(r.incomplete)) }),
}

var specFamilies = []family{
	gauge("container_spec_cpu_period", "Length of the period that the CPU quota is for, in microseconds.",
		cgroupfs.CPUPeriod, perCgroup(func(s *sample) value { return s.CPU.Period })),
	gauge("container_spec_cpu_quota", "CPU time allowed in each period, in microseconds. Absent where there is no quota.",
		cgroupfs.CPUQuota, perCgroup(func(s *sample) value { return s.CPU.Quota })),
	gauge("container_spec_cpu_shares", "Claim on a busy CPU, relative to the cgroup's siblings.",
		cgroupfs.CPUShares, perCgroup(cpuShares)),
	gauge("container_spec_memory_limit_bytes", "Limit on memory, or 0 for none.",
		cgroupfs.MemoryLimit, perCgroup(func(s *sample) value { return s.Memory.Limit })).with(machineSize),
	gauge("container_spec_memory_reservation_limit_bytes", "Memory that is reclaimed last, or 0 for none.",
		cgroupfs.MemoryReservation, perCgroup(func(s *sample) value { return s.Memory.Reservation })),
	gauge("container_spec_memory_swap_limit_bytes", "Limit on swap (on cgroup v1, on memory and swap together), or 0 for none.",
		cgroupfs.SwapLimit, perCgroup(func(s *sample) value { return s.Memory.SwapLimit })).with(machineSize),
}

func lastSeen(r *reading, out *emitter) {
	for i := range r.samples {
		out.add(r.samples[i].labels, float64(r.time.Unix()))
	}
	for _, ended := range r.ended {
		out.add(ended.labels, float64(ended.lastSeen.Unix()))
	}
}

func healthState(s *sample, out *emitter) {
	switch {
	case s.container == nil:
	case s.container.Health == node.NoCheck:
		out.add(s.labels, -1)
	default:
		out.add(s.labels, oneIf(s.container.Health == node.Healthy))
	}
}

func cpuShares(s *sample) value {
	if s.container == nil {
		return s.CPU.Shares(0)
	}
	return s.CPU.Shares(s.container.CPUShares)
}
