// Package kernelfile opens, reads and parses the kernel's small text files without
// allocating. A scrape reads thousands of them, and package os would add a path, a
// file object and several system calls to each; BenchmarkRead has the difference.
package kernelfile

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 4 << 20

// ErrTooLarge is the error for a file past [MaxSize].
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)

// Name is a path in the form that the kernel takes, with a NUL at its end.
type Name string

// NameOf prepares a path for repeated use.
func NameOf(path string) Name { return Name(path + "\x00") }

// String returns the path.
func (n Name) String() string { return string(n[:len(n)-1]) }

// FD is a file descriptor.
type FD int32

const (
	// Closed is no descriptor.
	Closed FD = -1
	// WorkingDir is the directory to give for a path that stands alone.
	WorkingDir FD = unix.AT_FDCWD
)

// Open opens a file below the directory fd for reading.
func (fd FD) Open(name Name) (FD, error) { return fd.open(name, unix.O_RDONLY) }

// OpenDir opens a directory below fd for listing.
func (fd FD) OpenDir(name Name) (FD, error) { return fd.open(name, unix.O_RDONLY|unix.O_DIRECTORY) }

// OpenPath opens a directory below fd only to look names up in it, which costs less.
func (fd FD) OpenPath(name Name) (FD, error) { return fd.open(name, unix.O_PATH|unix.O_DIRECTORY) }

// OpenSubdir is like OpenDir, but refuses a symbolic link.
func (fd FD) OpenSubdir(name Name) (FD, error) {
	return fd.open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
}

func (fd FD) open(name Name, flags int) (FD, error) {
	for {
		opened, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(fd), uintptr(unsafe.Pointer(unsafe.StringData(string(name)))),
			uintptr(flags|unix.O_CLOEXEC|unix.O_LARGEFILE), 0, 0, 0)
		if errno == 0 {
			return FD(opened), nil
		}
		if errno != unix.EINTR {
			return Closed, errno
		}
	}
}

// Close closes the descriptor, if it is one, and sets it to [Closed].
func (fd *FD) Close() {
	if *fd >= 0 {
		_ = unix.Close(int(*fd)) // Nothing was written, so nothing can be lost.
		*fd = Closed
	}
}

// Shape tells how the kernel hands a file over.
type Shape bool

const (
	// Whole files come in one piece, so a short read is their end.
	Whole Shape = false
	// Paged files, such as lists of processes, come a page at a time.
	Paged Shape = true
)

// Buffer is the space that files are read into. The zero value is ready to use.
type Buffer struct{ space []byte }

const firstSize = 8 << 10

// Read returns the file's content from its start, valid until the buffer is next used.
func (b *Buffer) Read(fd FD, shape Shape) ([]byte, error) {
	size := 0
	for {
		if size == len(b.space) {
			b.space = slices.Grow(b.space, max(size, firstSize))
			b.space = b.space[:cap(b.space)]
		}
		n, err := unix.Pread(int(fd), b.space[size:], int64(size))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		size += n
		if size > MaxSize {
			b.space = nil
			return nil, ErrTooLarge
		}
		if n == 0 || shape == Whole && size < len(b.space) {
			return b.space[:size], nil
		}
	}
}

// ReadFile is like Read, for a file below dir that is not open.
func (b *Buffer) ReadFile(dir FD, name Name, shape Shape) ([]byte, error) {
	fd, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer fd.Close()
	return b.Read(fd, shape)
}

// IsGone tells whether err says that a file, or the cgroup or process that had it, is no more.
func IsGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ESRCH)
}
