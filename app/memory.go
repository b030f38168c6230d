package app

import (
	"context"
	"math"
	"os"
	"path"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/cgroupfs"
)

const (
	// gcPercent trades next to no CPU for memory, as a scrape leaves little garbage.
	gcPercent = 25
	// goShare is the part of the cgroup's limit that Go may use. The rest is for the kernel
	// memory of held files and sockets, and for the program's own pages.
	goShare = 2.0 / 3
	// limitInterval is how often the limit is read again: it can change while we run.
	limitInterval = 30 * time.Second
)

// disableHugePages keeps a node that uses transparent huge pages always, as Debian does, from
// rounding each part of a small heap up to 2 MiB. A refusal costs only that memory.
func disableHugePages() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) }

// limitMemory has the garbage collector run sooner, and keeps Go's soft memory limit under that
// of our cgroup until ctx ends. GOGC and GOMEMLIMIT override it.
func limitMemory(ctx context.Context, cgroups *cgroupfs.FS) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	own, found := cgroups.MemoryCgroupOf(os.Getpid())
	if !found {
		return
	}
	debug.SetMemoryLimit(goLimit(cgroups, own))
	go func() {
		ticks := time.Tick(limitInterval)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				debug.SetMemoryLimit(goLimit(cgroups, own))
			}
		}
	}()
}

// goLimit returns Go's share of the lowest limit of a cgroup and those above it.
func goLimit(cgroups *cgroupfs.FS, cgroup string) int64 {
	least := int64(math.MaxInt64)
	for {
		if limit, _ := cgroups.MemoryLimit(cgroup).Get(); limit > 0 {
			least = min(least, int64(goShare*float64(limit)))
		}
		if cgroup == "/" {
			return least
		}
		cgroup = path.Dir(cgroup)
	}
}
