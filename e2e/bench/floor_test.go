//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// floor does nothing but read the cgroup files that an exporter reads.
type floor struct {
	paths []string
	held  []int
	// These are the means of the last rounds.
	heldCPU, openedCPU time.Duration
}

// floorOf takes the files from those that the exporter holds open.
func floorOf(t *testing.T, exporter *subject) *floor {
	t.Helper()
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", exporter.pid))
	check(t, err)
	f := &floor{}
	for _, link := range links {
		path, _ := os.Readlink(link)
		if info, err := os.Stat(path); err != nil || info.IsDir() || !strings.HasPrefix(path, "/sys/fs/cgroup/") {
			continue
		}
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		check(t, err)
		t.Cleanup(func() { _ = unix.Close(fd) })
		f.paths, f.held = append(f.paths, path), append(f.held, fd)
	}
	return f
}

func (f *floor) readHeld(t *testing.T) time.Duration {
	t.Helper()
	return threadCPU(t, func(buffer []byte) {
		for _, fd := range f.held {
			_, _ = unix.Pread(fd, buffer, 0)
		}
	})
}

func (f *floor) openAndRead(t *testing.T) time.Duration {
	t.Helper()
	return threadCPU(t, func(buffer []byte) {
		for _, path := range f.paths {
			if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
				_, _ = unix.Read(fd, buffer)
				_ = unix.Close(fd)
			}
		}
	})
}

func threadCPU(t *testing.T, read func(buffer []byte)) time.Duration {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	buffer := make([]byte, 8<<10)
	before, err := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	check(t, err)
	read(buffer)
	after, err := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	check(t, err)
	return after - before
}
