package kernelfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Info is the result of Stat.
type Info struct {
	Device, Inode uint64
	Links         uint64
	// DiskBytes is the disk space allocated to the file.
	DiskBytes uint64
	IsDir     bool
	// IsMount is known from Linux 5.8.
	IsMount  bool
	Modified time.Time
}

// lacksStatx is set on kernels before 4.11, and under seccomp profiles that predate statx.
var lacksStatx atomic.Bool

// Stat describes a file below the directory fd. It does not follow a symbolic link.
func (fd FD) Stat(name Name) (Info, error) {
	const sector = 512
	if !lacksStatx.Load() {
		var s unix.Statx_t
		_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(fd), uintptr(unsafe.Pointer(unsafe.StringData(string(name)))),
			unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&s)), 0)
		if errno == 0 {
			return Info{
				Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino, Links: uint64(s.Nlink),
				DiskBytes: s.Blocks * sector, IsDir: s.Mode&unix.S_IFMT == unix.S_IFDIR,
				IsMount: s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, Modified: time.Unix(s.Mtime.Sec, int64(s.Mtime.Nsec)),
			}, nil
		}
		if errno != unix.ENOSYS && errno != unix.EPERM {
			return Info{}, errno
		}
	}
	var s unix.Stat_t
	if err := unix.Fstatat(int(fd), name.String(), &s, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Info{}, err
	}
	lacksStatx.Store(true)
	return Info{
		Device: uint64(s.Dev), Inode: s.Ino, Links: uint64(s.Nlink), //nolint:unconvert // The types differ by platform.
		DiskBytes: uint64(s.Blocks) * sector, IsDir: s.Mode&unix.S_IFMT == unix.S_IFDIR,
		Modified: time.Unix(s.Mtim.Unix()),
	}, nil
}

// Entry is one name in a directory. Its Name points into the [Buffer] that listed it.
type Entry struct {
	Name  Name
	Inode uint64
	// MaybeDir is false if the entry is known not to be a directory.
	MaybeDir bool
	// Offset is where [Buffer.ListFrom] starts with this entry.
	Offset int64
}

// List calls visit for each entry of an open directory. visit must not use the buffer, or keep the
// entry after it returns.
func (b *Buffer) List(dir FD, visit func(Entry)) error {
	return b.ListFrom(dir, 0, func(entry Entry) bool {
		visit(entry)
		return true
	})
}

// ListFrom is like List, but starts at an entry's offset, and stops when visit returns false.
func (b *Buffer) ListFrom(dir FD, offset int64, visit func(Entry) bool) error {
	if offset != 0 {
		if _, err := unix.Seek(int(dir), offset, io.SeekStart); err != nil {
			return err
		}
	}
	// struct linux_dirent64 { u64 inode; s64 next_offset; u16 length; u8 type; char name[]; }
	const (
		nextAt   = 8
		lengthAt = 16
		typeAt   = 18
		nameAt   = 19
	)
	for {
		n, err := unix.Getdents(int(dir), b.space())
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		for records := b.data[:n]; len(records) > 0; {
			record := records[:binary.NativeEndian.Uint16(records[lengthAt:])]
			records = records[len(record):]
			name := Name(unsafe.String(&record[nameAt], bytes.IndexByte(record[nameAt:], 0)+1))
			entry := Entry{Name: name, Inode: binary.NativeEndian.Uint64(record), MaybeDir: record[typeAt] == unix.DT_DIR || record[typeAt] == unix.DT_UNKNOWN, Offset: offset}
			isDot := name == ".\x00" || name == "..\x00"
			if !isDot && !visit(entry) {
				return nil
			}
			offset = int64(binary.NativeEndian.Uint64(record[nextAt:]))
		}
	}
}
