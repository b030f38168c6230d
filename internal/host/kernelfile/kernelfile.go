// Package kernelfile opens, reads and parses the kernel's small text files without allocating. A
// scrape reads thousands of them, and package os would add a path, a file object and several system
// calls to each; see BenchmarkRead.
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

// ErrTooLarge is returned for a file larger than [MaxSize].
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)

// Name is a NUL-terminated path, as system calls take it.
type Name string

// NameOf prepares a path for repeated use.
func NameOf(path string) Name { return Name(path + "\x00") }

// String returns the path.
func (n Name) String() string { return string(n[:len(n)-1]) }

// FD is a file descriptor.
type FD int32

const (
	// Closed is the value of an FD that is not open.
	Closed FD = -1
	// WorkingDir resolves paths as open(2) does.
	WorkingDir FD = unix.AT_FDCWD
)

// Open opens a file below the directory fd for reading.
func (fd FD) Open(name Name) (FD, error) { return fd.open(name, unix.O_RDONLY) }

// OpenDir opens a directory below fd for listing.
func (fd FD) OpenDir(name Name) (FD, error) { return fd.open(name, unix.O_RDONLY|unix.O_DIRECTORY) }

// OpenPath opens a directory below fd with O_PATH, which is cheaper but allows only lookups.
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

// Close closes the descriptor if it is open, and sets it to [Closed].
func (fd *FD) Close() {
	if *fd >= 0 {
		_ = unix.Close(int(*fd)) // Nothing was written, so nothing can be lost.
		*fd = Closed
	}
}

// Shape says how to detect the end of a file.
type Shape bool

const (
	// Whole files are returned by one read, so a short read means end of file.
	Whole Shape = false
	// Paged files, such as process lists, are returned a page at a time.
	Paged Shape = true
)

// Buffer is a reusable read buffer. The zero value is ready to use.
type Buffer struct{ data []byte }

const initialSize = 8 << 10

func (b *Buffer) space() []byte {
	if b.data == nil {
		b.data = make([]byte, initialSize)
	}
	return b.data
}

// Read returns the file's content from its start, valid until the buffer is next used.
func (b *Buffer) Read(fd FD, shape Shape) ([]byte, error) {
	size := 0
	for {
		if size == len(b.data) {
			b.data = slices.Grow(b.data, max(size, initialSize))
			b.data = b.data[:cap(b.data)]
		}
		n, err := unix.Pread(int(fd), b.data[size:], int64(size))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		size += n
		if size > MaxSize {
			b.data = nil
			return nil, ErrTooLarge
		}
		if n == 0 || shape == Whole && size < len(b.data) {
			return b.data[:size], nil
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

// IsGone reports whether err means that a file, or its cgroup or process, no longer exists.
func IsGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ESRCH)
}

// UnlessGone returns nil for an error of which [IsGone] is true, and else the error.
func UnlessGone(err error) error {
	if IsGone(err) {
		return nil
	}
	return err
}
