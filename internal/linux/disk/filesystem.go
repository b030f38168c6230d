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
	// Used and Available add up to less than Size where blocks are kept for root.
	Size, Used, Available uint64
	Inodes, FreeInodes    uint64
}

// Filesystem is one mounted file system, however many its mounts.
type Filesystem struct {
	// Device is its path under /dev, the name of a dataset or share, or else "major:minor".
	Device       string
	Major, Minor uint32

	kind string
	// paths lists where it may be reached from here. Only a round of the monitor uses it.
	paths []string
	usage atomic.Pointer[Usage]
	// stuck is set while a call into it has not returned.
	stuck atomic.Bool
}

// Usage returns the last answer, or nil if the file system gave none.
func (f *Filesystem) Usage() *Usage { return f.usage.Load() }

// hangTimeout is how long a file system has to answer.
const hangTimeout = time.Second

var errHung = errors.New("it does not answer")

// guarded makes a call that may never return. A file system has at most one such call,
// so those into a dead server do not pile up.
func guarded[T any](f *Filesystem, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	if f.stuck.CompareAndSwap(false, true) {
		done := make(chan result, 1)
		go func() {
			value, err := call()
			f.stuck.Store(false)
			done <- result{value, err}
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
	found, err := guarded(f, func() (place, error) { return f.reach(paths) })
	if err != nil {
		f.usage.Store(nil)
		return err
	}
	f.usage.Store(&found.usage)
	return nil
}

// place is a path that was found to be on the right file system.
type place struct {
	usage Usage
	isDir bool
}

var errElsewhere = errors.New("another file system is there: mounts of the host do not reach us")

// reach asks the file system at the first of the paths that leads to it. Others may lead
// to what lies under its mount point, whose figures would be wrong.
func (f *Filesystem) reach(paths []string) (place, error) {
	var failure error
	for _, path := range paths {
		found, err := f.reachAt(path)
		if err == nil {
			return found, nil
		}
		failure = &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if failure == nil {
		failure = fs.ErrNotExist
	}
	return place{}, failure
}

func (f *Filesystem) reachAt(path string) (place, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return place{}, err
	}
	defer unix.Close(fd)
	var file unix.Stat_t
	var space unix.Statfs_t
	if err := unix.Fstat(fd, &file); err != nil {
		return place{}, err
	}
	// Each subvolume of btrfs has a device number of its own, so there the kind must do.
	isHere := uint64(file.Dev) == unix.Mkdev(f.Major, f.Minor) //nolint:unconvert // The type differs by platform.
	if !isHere && f.kind != "btrfs" {
		return place{}, errElsewhere
	}
	if err := unix.Fstatfs(fd, &space); err != nil {
		return place{}, err
	}
	if !isHere && uint32(space.Type) != unix.BTRFS_SUPER_MAGIC {
		return place{}, errElsewhere
	}
	block := uint64(space.Frsize)
	return place{
		isDir: file.Mode&unix.S_IFMT == unix.S_IFDIR,
		usage: Usage{
			Size: space.Blocks * block, Used: (space.Blocks - min(space.Blocks, space.Bfree)) * block,
			Available: space.Bavail * block, Inodes: space.Files, FreeInodes: space.Ffree,
		},
	}, nil
}
