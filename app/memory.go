package app

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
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
// of our cgroup until ctx ends. GOGC and GOMEMLIMIT override it. cgroupfs is the host's tree.
func limitMemory(ctx context.Context, cgroupfs string) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	files := limitFiles(cgroupfs, os.Getpid())
	apply := func() { debug.SetMemoryLimit(goLimit(files)) }
	apply()
	go func() {
		for ticks := time.Tick(limitInterval); ; apply() {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	}()
}

func goLimit(files []string) int64 {
	least := int64(math.MaxInt64)
	for _, file := range files {
		text, _ := os.ReadFile(file)
		// No limit reads "max" on v2, and a number near the largest on v1.
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit < 1<<62 {
			least = min(least, int64(goShare*float64(limit)))
		}
	}
	return least
}

// limitFiles returns the files that limit the memory of a process's cgroup and of its parents.
// It searches the tree for the process: in a container with a cgroup namespace of its own,
// /proc/self/cgroup gives no path in the host's tree.
func limitFiles(root string, pid int) (files []string) {
	name := "memory.max"
	if v1 := filepath.Join(root, "memory"); fileExists(filepath.Join(v1, "memory.limit_in_bytes")) {
		root, name = v1, "memory.limit_in_bytes"
	}
	tree := os.DirFS(root)
	_ = fs.WalkDir(tree, ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		members, _ := fs.ReadFile(tree, filepath.Join(dir, "cgroup.procs"))
		if !slices.Contains(strings.Fields(string(members)), strconv.Itoa(pid)) {
			return nil
		}
		for ; dir != "."; dir = filepath.Dir(dir) {
			files = append(files, filepath.Join(root, dir, name))
		}
		files = append(files, filepath.Join(root, name))
		return fs.SkipAll
	})
	return files
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
