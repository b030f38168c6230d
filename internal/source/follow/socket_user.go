package follow

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// Users returns the users who have a runtime directory, and with it may have a socket.
func Users(rootfs string) (users []host.UID) {
	for _, dir := range accessPaths("/run/user", rootfs) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if uid, err := strconv.ParseUint(entry.Name(), 10, 32); err == nil && uid != 0 {
				users = append(users, host.UID(uid))
			}
		}
		if len(users) > 0 {
			break
		}
	}
	return users
}

// UserSocket returns the socket that has that name in a user's runtime directory.
func UserSocket(runtime node.Runtime, uid host.UID, name, rootfs string) Socket {
	return Socket{Runtime: runtime, Address: filepath.Join("/run/user", uid.String(), name), Rootfs: rootfs, Owner: uid}
}

// Stat describes the socket's file, without connecting to it.
func (s Socket) Stat() (info fs.FileInfo, err error) {
	_, target, _ := s.parse()
	for _, path := range accessPaths(target, s.Rootfs) {
		if s.Owner == 0 {
			info, err = os.Stat(path)
		} else {
			info, err = s.Owner.Stat(splitAtUser(path))
		}
		if err == nil && info.Mode().Type() == fs.ModeSocket {
			return info, nil
		}
	}
	return nil, fs.ErrNotExist
}

// OwnerOfFile returns the user whose socket this is. For one that is absent, it goes by the path.
func (s Socket) OwnerOfFile() host.UID {
	if info, err := s.Stat(); err == nil {
		return host.OwnerOf(info)
	}
	var uid host.UID
	_, below := splitAtUser(s.Address)
	_, _ = fmt.Sscanf(below, "/user/%d/", (*uint32)(&uid)) // Any other path is root's.
	return uid
}

// splitAtUser splits a user's socket's path after /run, which may be a link of root's.
func splitAtUser(path string) (root, below string) {
	i := max(strings.LastIndex(path, "/user/"), 0)
	return path[:i], path[i:]
}
