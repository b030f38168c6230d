package parity

import (
	"regexp"
	"strings"
)

// deliberate is a difference from cAdvisor that we mean.
type deliberate struct {
	reason   string
	kind     Kind
	families *regexp.Regexp
	where    []condition // All must hold.
}

// The figures of a whole disk, from /proc/diskstats.
const (
	diskTimes  = "fs_(read|write|io_time|io_time_weighted)_seconds_total"
	diskCounts = "fs_(sector_reads|sector_writes|reads_merged|writes_merged|reads|writes)_total|fs_io_current"
)

// notOnRoot are the families whose source the root cgroup lacks, on v2 or on both.
var notOnRoot = []string{
	"memory_(failcnt|max_usage_bytes|events_high_total|events_max_total)", "oom_events_total", "threads_max",
	"spec_(cpu_period|cpu_shares|memory_reservation_limit_bytes)",
}

// table is every deliberate difference. docs/cadvisor.md tells users of them.
var table = []deliberate{
	{"the family is not offered", Missing, families("cpu_load_.*", "machine_nvm_.*", "machine_cpu_(books|drawers)"), nil},
	{"without its load reader, cAdvisor has only zeros", Missing, families("tasks_state"), []condition{theirsZero}},
	{"the version is our own", Missing, families("cadvisor_version_info"), []condition{sameButVersion}},
	{"the version is our own", Extra, families("cadvisor_version_info"), []condition{sameButVersion}},

	{"only real file systems are listed", Missing, families("fs_.*"), []condition{onRoot, notOnDisk}},
	{"a disk's times are in seconds", Value, families(diskTimes), []condition{onRoot, theirsTimes(1e6)}},
	{"every kind of disk has its figures", Value, families(diskTimes, diskCounts), []condition{onRoot, onOtherDisk, theirsZero}},
	{"a disk without a mounted file system has its name", Missing, families("blkio_device_usage_total"), []condition{namedByUsAlone}},
	{"a disk without a mounted file system has its name", Extra, families("blkio_device_usage_total", "fs_(reads|writes)(_bytes)?_total"), []condition{unnamedByThem}},
	{"a disk's own figures are only on the root", Missing, families(diskTimes, diskCounts), []condition{onContainer}},
	{"inodes are only on the root", Missing, families("fs_inodes_.*"), []condition{onContainer}},
	{"a writable layer is measured under containerd too", Extra, families("fs_(usage|limit)_bytes"), []condition{onContainer, inPod}},
	{"a sandbox without a process has no layer and no limits", Missing, families("fs_(usage|limit)_bytes", "ulimits_soft"), []condition{onCRIOSandbox}},
	{"the cgroup that crun makes in a container is not named as the container again", Missing, families(".*"), []condition{onSecondName}},
	{"the cgroup that crun makes in a container is not named as the container again", Extra, families(".*"), []condition{onCrunsCgroup}},
	{"a container's processes include its sub-cgroups'", Value, families("processes", "file_descriptors", "sockets"), []condition{onContainer, theirsZero, hasCrunsCgroup}},
	{"of the runtime's own files of a container, only the logs count", Value, families("fs_usage_bytes"), []condition{onContainer, theirsAbove(128 << 10)}},
	{"the host's interfaces are only on the root", Missing, families("network_.*"), []condition{onHostNetwork}},
	{"the kernel keeps no time of a cgroup's birth, so each side estimates it", Value, families("(start|creation)_time_seconds"), []condition{not(onContainer)}},
	{"only containers have a health", Missing, families("health_state"), []condition{not(onContainer)}},
	{"every thread's time counts, and not only a process's first", Value, families("cpu_schedstat_.*"), []condition{not(onContainer), theirsBelow}}, // The lab's containers have no others.
	{"the kernel has no such statistic", Missing, families("network_advance_tcp_stats_total"), []condition{theirsZero, ofDroppedStatistic}},

	{"v1 has no source for it", Missing, families("memory_(events_high|events_max|pgscan|pgsteal)_total", "pressure_.*"), []condition{onV1, theirsZero}},
	{"zeros on v1 do not show that there was no I/O", Missing, families("blkio_device_usage_total", "fs_(reads|writes)(_bytes)?_total"), []condition{onV1, theirsZero}},
	{"zeros on v1 do not show that there was no I/O", Value, families("fs_(reads|writes)_total"), []condition{onV1, onRoot, theirsZero}},
	{"v1 has a source that cAdvisor does not read", Value, families("memory_file_(dirty|writeback)_bytes"), []condition{onV1, theirsZero}},
	{"hits of the limit on memory and swap count too", Value, families("memory_failcnt"), []condition{onV1, theirsBelow}},
	{"refaults include the children's", Value, families("memory_workingset_refault_.*"), []condition{onV1, not(onContainer), theirsBelow}},
	{"faults of the hierarchy include the children's", Value, families("memory_failures_total"), []condition{onV1, ofHierarchy, theirsBelow}},
	{"on a hybrid node, pressure comes from the unified tree", Value, families("pressure_.*"), []condition{onV1, theirsZero}},
	{"a sandbox's root is a cgroup like any other, and counts its threads", Value, families("threads"), []condition{onRoot, theirsZero}},

	{"the root has no file for it", Missing, families(notOnRoot...), []condition{onRoot, theirsZero}},
	{"the root has no file for it", Missing, families("threads"), []condition{onRoot}}, // cAdvisor counts the kernel's own.
	{"v2 has no source for it", Missing, families("memory_migrate", "hugetlb_max_usage_bytes"), []condition{not(onV1), theirsZero}},
	{"v2 has a source that cAdvisor does not read", Value, families("memory_failcnt", "memory_kernel_usage", "spec_memory_reservation_limit_bytes"), []condition{not(onV1), theirsZero}},
	{"the root of v2 counts every OOM kill on the machine", Value, families("oom_events_total"), []condition{not(onV1), onRoot, theirsBelow}},
	{"shares are the spec's, not the weight converted back", Value, families("spec_cpu_shares"), []condition{not(onV1), onContainer, sameWeight}},
}

func explain(d Difference, s Scrapes) (reason string, ok bool) {
rows:
	for _, row := range table {
		if row.kind != d.Kind || !row.families.MatchString(d.Name) {
			continue
		}
		for _, holds := range row.where {
			if !holds(d, s) {
				continue rows
			}
		}
		return row.reason, true
	}
	return "", false
}

// families matches whole names, with or without "container_" before them.
func families(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(container_)?(" + strings.Join(patterns, "|") + ")$")
}
