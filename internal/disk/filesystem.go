package disk

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is how full a file system is, in bytes and inodes.
type Usage struct {
	// Used and Available add up to less than Size if blocks are reserved for root.
	Size, Used, Available uint64
	Inodes, FreeInodes    uint64
}

// Filesystem is one mounted file system. It may have several mount points.
type Filesystem struct {
	// Device is its path under /dev, the name of a dataset or share, or else "major:minor".
	Device       string
	Major, Minor uint32
	// IsQuota is true if it is only a directory's project quota on that device.
	IsQuota bool

	fsType string
	// paths lists the paths that may lead to it. Only the monitor's refresh uses it.
	paths []string
	usage atomic.Pointer[Usage]
	// stuck is set while a system call on it has not returned. A quota shares its disk's.
	stuck *atomic.Bool
}

// Usage returns the result of the last statfs, or nil if that failed.
func (f *Filesystem) Usage() *Usage { return f.usage.Load() }

// hangTimeout is how long a call may take before the file system counts as hung. A healthy
// server answers statfs in milliseconds.
const hangTimeout = time.Second

var errHung = errors.New("it does not answer")

// withTimeout runs a call that may block forever. It allows one such call for each file system, so
// that goroutines do not pile up on an unresponsive server.
func withTimeout[T any](f *Filesystem, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	if f.stuck.CompareAndSwap(false, true) {
		done := make(chan result, 1)
		go func() {
			value, err := call()
			f.stuck.Store(false)
			done <- result{value: value, err: err}
		}()
		select {
		case r := <-done:
			return r.value, r.err
		case <-time.After(hangTimeout):
		}
	}
	var none T
	return none, &fs.PathError{Op: "ask", Path: f.Device, Err: errHung}
}

func (f *Filesystem) refresh() error {
	paths := f.paths
	found, err := withTimeout(f, func() (pathInfo, error) { return f.statFirst(paths) })
	if err != nil {
		f.usage.Store(nil)
		return err
	}
	f.usage.Store(&found.usage)
	return nil
}

// pathInfo describes a path that was verified to be on the expected file system.
type pathInfo struct {
	usage Usage
	isDir bool
}

var errWrongFilesystem = errors.New("another file system is there: mounts of the host do not reach us")

// statFirst calls statfs on the first path that is on this file system. The others may lead to the
// directory under the mount point, which would give another file system's values.
func (f *Filesystem) statFirst(paths []string) (pathInfo, error) {
	var failure error
	for _, path := range paths {
		found, err := f.statPath(path)
		if err == nil {
			return found, nil
		}
		failure = &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if failure == nil {
		failure = fs.ErrNotExist
	}
	return pathInfo{}, failure
}

func (f *Filesystem) statPath(path string) (pathInfo, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return pathInfo{}, err
	}
	defer unix.Close(fd)
	var file unix.Stat_t
	var statfs unix.Statfs_t
	if err := unix.Fstat(fd, &file); err != nil {
		return pathInfo{}, err
	}
	if !f.hasDevice(uint64(file.Dev)) { //nolint:unconvert // The type differs by platform.
		return pathInfo{}, errWrongFilesystem
	}
	if err := unix.Fstatfs(fd, &statfs); err != nil {
		return pathInfo{}, err
	}
	if f.fsType == "btrfs" && uint32(statfs.Type) != unix.BTRFS_SUPER_MAGIC {
		return pathInfo{}, errWrongFilesystem
	}
	block := uint64(statfs.Frsize)
	return pathInfo{
		isDir: file.Mode&unix.S_IFMT == unix.S_IFDIR,
		usage: Usage{
			Size: statfs.Blocks * block, Used: (statfs.Blocks - min(statfs.Blocks, statfs.Bfree)) * block,
			Available: statfs.Bavail * block, Inodes: statfs.Files, FreeInodes: statfs.Ffree,
		},
	}, nil
}

// hasDevice tells whether a file with that device number can be on this file system. Each btrfs
// subvolume has a number of its own.
func (f *Filesystem) hasDevice(device uint64) bool {
	return device == unix.Mkdev(f.Major, f.Minor) || f.fsType == "btrfs" && unix.Major(device) == 0
}
