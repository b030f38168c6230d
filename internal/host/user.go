package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"
)

// UID is a user's id on the host.
type UID uint32

// User is an account of the host. The zero value is root.
type User struct {
	UID        UID
	Name, Home string
}

// LookupUser reads the host's /etc/passwd. The name of a user who is not there is the uid.
func (p Paths) LookupUser(uid UID) User {
	if uid == 0 {
		return User{}
	}
	found, _ := user.ParsePasswdFileFilter(filepath.Join(p.Rootfs, "/etc/passwd"), func(u user.User) bool { return u.Uid == int(uid) })
	if len(found) == 0 || found[0].Name == "" {
		return User{UID: uid, Name: uid.String()}
	}
	return User{UID: uid, Name: found[0].Name, Home: found[0].Home}
}

func (uid UID) String() string { return strconv.FormatUint(uint64(uid), 10) }

// Slice returns the cgroup in which systemd runs a user's processes, or "" for root.
func (uid UID) Slice() string {
	if uid == 0 {
		return ""
	}
	return "/user.slice/user-" + uid.String() + ".slice"
}

// Manager returns the cgroup of a user's own systemd.
func (uid UID) Manager() string { return uid.Slice() + "/user@" + uid.String() + ".service" }

// OwnerOf returns the owner of a file.
func OwnerOf(info fs.FileInfo) UID {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return UID(stat.Uid)
	}
	return 0
}

// ErrNotOwned is wrapped by the error for a path that leads out of a user's own files.
var ErrNotOwned = errors.New("it is a link, or not that user's")

// OpenPath opens a path below root with O_PATH, which reads nothing and never blocks on a pipe.
// Root's paths are trusted. A user's must pass through a directory of that user's, and through
// no symbolic link, so that we reach nothing with root's rights that the user only named.
func (uid UID) OpenPath(root, path string) (*os.File, error) {
	if uid == 0 {
		root = filepath.Join("/", root)
		if root == "/" { // The kernel then resolves links the same way, in one call.
			return os.OpenFile(filepath.Join(root, path), unix.O_PATH, 0)
		}
		resolved, err := securejoin.SecureJoin(root, path)
		if err != nil {
			return nil, err
		}
		return os.OpenFile(resolved, unix.O_PATH, 0)
	}
	fd, err := unix.Open(filepath.Join("/", root), unix.O_PATH|unix.O_CLOEXEC, 0)
	isInside := false
	for name := range strings.SplitSeq(filepath.Join("/", path)[1:], "/") {
		if err != nil {
			break
		}
		parent := fd
		fd, err = unix.Openat(parent, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = unix.Close(parent)
		if err == nil {
			isInside, err = uid.check(fd, isInside)
			if err != nil {
				_ = unix.Close(fd)
			}
		}
	}
	if err == nil && !isInside {
		_ = unix.Close(fd)
		err = ErrNotOwned
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// check takes one element of a path. A directory below the user's own may belong to one of the
// user's subordinate ids. Any other file must be the user's, as a hard link may be to anybody's.
func (uid UID) check(fd int, wasInside bool) (isInside bool, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return false, err
	}
	isOwn := UID(stat.Uid) == uid
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		return isOwn || wasInside && stat.Uid != 0, nil
	case kind == unix.S_IFLNK || !isOwn:
		return false, ErrNotOwned
	}
	return true, nil
}

// PathOf returns a path that leads to an open file, whatever has become of its name.
func PathOf(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// Open opens a regular file that [UID.OpenPath] accepts, and refuses one of over limit bytes.
func (uid UID) Open(root, path string, limit int64) (*os.File, fs.FileInfo, error) {
	located, err := uid.OpenPath(root, path)
	if err != nil {
		return nil, nil, err
	}
	defer located.Close()
	info, err := located.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		err = fmt.Errorf("%s is no regular file of up to %d KiB", path, limit>>10)
	}
	if err != nil {
		return nil, nil, err
	}
	// O_NONBLOCK: the owner could hold a lease on it.
	file, err := os.OpenFile(PathOf(located), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: errors.Unwrap(err)}
	}
	return file, info, nil
}

// ReadFile reads a file that [UID.Open] accepts.
func (uid UID) ReadFile(root, path string, limit int64) ([]byte, fs.FileInfo, error) {
	file, info, err := uid.Open(root, path, limit)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return content, info, err
}

// Stat describes a file that [UID.OpenPath] accepts.
func (uid UID) Stat(root, path string) (fs.FileInfo, error) {
	located, err := uid.OpenPath(root, path)
	if err != nil {
		return nil, err
	}
	defer located.Close()
	return located.Stat()
}
