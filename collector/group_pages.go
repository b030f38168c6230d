package collector

import (
	"strconv"

	"container_exporter/cgroupfs"
)

// The groups of huge pages and of memory's place on NUMA nodes.
const (
	HugeTLB    Group = "hugetlb"
	MemoryNUMA Group = "memory_numa"
	CPUSet     Group = "cpuset"
)

var hugeTLBGroup = group{name: HugeTLB, families: []family{
	gauge("container_hugetlb_usage_bytes", "Huge pages that are used or reserved.",
		cgroupfs.HugePageTotal, perPageSize(func(h *cgroupfs.HugePages) value { return h.Usage }), "pagesize"),
	gauge("container_hugetlb_max_usage_bytes", "The most huge pages that were used or reserved. Only on cgroup v1.",
		cgroupfs.HugePagePeak, perPageSize(func(h *cgroupfs.HugePages) value { return h.Peak }), "pagesize"),
	counter("container_hugetlb_failcnt", "Times that the limit on huge pages was hit.",
		cgroupfs.HugePageLimitHits, perPageSize(func(h *cgroupfs.HugePages) value { return h.LimitHits }), "pagesize"),
}}

var memoryNUMAGroup = group{name: MemoryNUMA, families: []family{
	gauge("container_memory_numa_pages", "Pages of memory on each NUMA node. On cgroup v2, the only scope is hierarchy.",
		cgroupfs.NUMAUsage, eachCgroup(numaPages), "node", "scope", "type"),
}}

var cpuSetGroup = group{name: CPUSet, families: []family{
	gauge("container_memory_migrate", "1 if its pages move when its NUMA nodes are changed, else 0. Only on cgroup v1.",
		cgroupfs.MemoryMigration, perCgroup(func(s *sample) value { return s.MigratesMemory })),
}}

func perPageSize(get func(*cgroupfs.HugePages) value) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) {
		for i := range s.HugePages {
			out.addKnown(s.labels, get(&s.HugePages[i]), s.HugePages[i].Size)
		}
	})
}

func numaPages(s *sample, out *emitter) {
	for _, count := range s.NUMA {
		scope := "container"
		if count.Hierarchical {
			scope = "hierarchy"
		}
		out.add(s.labels, float64(count.Pages), strconv.FormatUint(count.Node, 10), scope, string(count.Kind))
	}
}
