package collector

import "container_exporter/cgroupfs"

// memory is for a family with one value of a cgroup's memory.
func memory(get func(*cgroupfs.MemoryStats) value) seriesFunc {
	return perCgroup(func(s *sample) value { return get(&s.Memory) })
}

// Memory is the group of memory in use, and of reclaim.
const Memory Group = "memory"

var memoryGroup = group{name: Memory, onByDefault: true, families: []family{
	gauge("container_memory_usage_bytes", "Memory in use, with the page cache.",
		cgroupfs.MemoryTotal, memory(func(m *cgroupfs.MemoryStats) value { return m.Usage })),
	gauge("container_memory_working_set_bytes", "Memory in use, less the inactive file pages. The kubelet evicts by this.",
		cgroupfs.MemoryTotal|cgroupfs.MemoryBreakdown, memory((*cgroupfs.MemoryStats).WorkingSet)),
	gauge("container_memory_unreclaimable_bytes", "Memory in use that the kernel cannot free without swap. Compare this with the limit. On cgroup v1 it excludes kernel memory.",
		cgroupfs.MemoryTotal|cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Unreclaimable })),
	gauge("container_memory_max_usage_bytes", "Most memory ever in use. On cgroup v2 it needs Linux 5.19.",
		cgroupfs.MemoryPeak, memory(func(m *cgroupfs.MemoryStats) value { return m.Peak })),
	gauge("container_memory_rss", "Anonymous memory, in bytes.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Anon })),
	gauge("container_memory_cache", "Page cache, in bytes.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Cache })),
	gauge("container_memory_swap", "Swap in use, in bytes.",
		cgroupfs.SwapUsage, memory(func(m *cgroupfs.MemoryStats) value { return m.Swap })).with(machineSize),
	gauge("container_memory_mapped_file", "Page cache that is mapped into processes, in bytes.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.MappedFile })),
	gauge("container_memory_kernel_usage", "Memory that the kernel uses for the cgroup, in bytes. On cgroup v2 it needs Linux 5.18.",
		cgroupfs.KernelMemory, memory(func(m *cgroupfs.MemoryStats) value { return m.Kernel })),
	gauge("container_memory_shared_bytes", "Shared memory and files in a tmpfs. They count as page cache, but cannot be dropped.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Shared })),
	gauge("container_memory_socket_bytes", "Memory in the buffers of sockets. Only on cgroup v2.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Sockets })),
	gauge("container_memory_slab_reclaimable_bytes", "Kernel slab memory that can be freed, such as dentries and inodes. Only on cgroup v2.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.ReclaimableSlab })),
	gauge("container_memory_slab_unreclaimable_bytes", "Kernel slab memory that cannot be freed. Only on cgroup v2.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.UnreclaimableSlab })),
	gauge("container_memory_zswap_bytes", "Memory that holds compressed swap. Only on cgroup v2, from Linux 5.19.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Zswap })),
	gauge("container_memory_total_active_file_bytes", "File pages that were used lately.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.ActiveFile })),
	gauge("container_memory_total_inactive_file_bytes", "File pages that would be reclaimed first.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.InactiveFile })),
	gauge("container_memory_file_dirty_bytes", "File pages that were changed and not yet written.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Dirty })),
	gauge("container_memory_file_writeback_bytes", "File pages that are being written.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Writeback })),
	counter("container_memory_failcnt", "Times that memory in use reached the limit.",
		cgroupfs.MemoryLimitHits, memory(func(m *cgroupfs.MemoryStats) value { return m.LimitHits })),
	counter("container_memory_failures_total", "Page faults, all and major, of the cgroup itself and with those below it.",
		cgroupfs.MemoryBreakdown, eachCgroup(pageFaults), "failure_type", "scope"),
	counter("container_memory_events_high_total", "Times that the cgroup was slowed for being over memory.high. Only on cgroup v2.",
		cgroupfs.MemoryEvents, memory(func(m *cgroupfs.MemoryStats) value { return m.HighEvents })),
	counter("container_memory_events_max_total", "Times that memory in use reached memory.max. Only on cgroup v2.",
		cgroupfs.MemoryEvents, memory(func(m *cgroupfs.MemoryStats) value { return m.MaxEvents })),
	counter("container_memory_pgscan_total", "Pages that were looked at for reclaim. Only on cgroup v2.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Scanned })),
	counter("container_memory_pgsteal_total", "Pages that were reclaimed. Only on cgroup v2.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.Stolen })),
	counter("container_memory_workingset_refault_anon_total", "Anonymous pages that were needed again after reclaim.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.RefaultedAnon })),
	counter("container_memory_workingset_refault_file_total", "File pages that were needed again after reclaim.",
		cgroupfs.MemoryBreakdown, memory(func(m *cgroupfs.MemoryStats) value { return m.RefaultedFile })),
}}

func pageFaults(s *sample, out *emitter) {
	out.addKnown(s.labels, s.Memory.OwnFaults, "pgfault", "container")
	out.addKnown(s.labels, s.Memory.Faults, "pgfault", "hierarchy")
	out.addKnown(s.labels, s.Memory.OwnMajorFaults, "pgmajfault", "container")
	out.addKnown(s.labels, s.Memory.MajorFaults, "pgmajfault", "hierarchy")
}
