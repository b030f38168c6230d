package disk

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/node"
)

// mounts is the mount table of one namespace, in mount order. The format of /proc/PID/mountinfo is
// in https://docs.kernel.org/filesystems/proc.html.
type mounts []*mountinfo.Info

// errExiting is the error from opening the mountinfo of a process that is exiting.
const errExiting = unix.EINVAL

func (m *Monitor) mountinfoOf(pid int) string {
	return filepath.Join(m.paths.Procfs, strconv.Itoa(pid), "mountinfo")
}

// mountsOf returns those that a container may write to. It can have any number of others.
func (m *Monitor) mountsOf(pid int, volumes []node.Volume) (mounts, error) {
	table, err := os.Open(m.mountinfoOf(pid))
	if err != nil {
		return nil, err
	}
	defer table.Close()
	wanted := map[string]bool{"/": true, sharedMemoryPath: true}
	for _, v := range volumes {
		wanted[filepath.Clean(v.Destination)] = true
	}
	visible := map[string]*mountinfo.Info{}
	_, err = mountinfo.GetMountsFromReader(table, func(mount *mountinfo.Info) (skip, stop bool) {
		if wanted[mount.Mountpoint] {
			visible[mount.Mountpoint] = mount
		}
		return true, false
	})
	return slices.Collect(maps.Values(visible)), err
}

// reloadHostMounts rereads the host's mount table if it has changed, and reports whether it had.
func (m *Monitor) reloadHostMounts() (bool, error) {
	if m.hostTable == kernelfile.Closed {
		fd, err := kernelfile.WorkingDir.Open(kernelfile.NameOf(m.mountinfoOf(1)))
		if err != nil {
			return false, err
		}
		m.hostTable = fd
	} else if n, err := unix.Poll([]unix.PollFd{{Fd: int32(m.hostTable), Events: unix.POLLPRI}}, 0); n == 0 && err == nil {
		return false, nil
	}
	table, err := readHostMounts(m.mountinfoOf(1))
	if err != nil {
		m.hostTable.Close()
		return false, err
	}
	m.hostMounts = table
	return true, nil
}

// maxMountLine is far above the options of an overlay with the most layers that the kernel takes.
const maxMountLine = 4 << 20

// readHostMounts leaves out containers' roots and namespaces before it parses. They are nearly all
// of a table, of any size, and hold no volume or layer.
func readHostMounts(path string) (mounts, error) {
	table, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	var kept bytes.Buffer
	lines := bufio.NewScanner(table)
	lines.Buffer(nil, maxMountLine)
	for lines.Scan() {
		if !isOfContainer(lines.Bytes()) {
			kept.Write(lines.Bytes())
			kept.WriteByte('\n')
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return mountinfo.GetMountsFromReader(&kept, nil)
}

// isOfContainer is true of a namespace, and of an overlay with an absolute upper directory that is not the host's root.
func isOfContainer(line []byte) bool {
	where, what, _ := bytes.Cut(line, []byte(" - "))
	if bytes.HasPrefix(what, []byte("nsfs ")) {
		return true
	}
	isRoot := bytes.Contains(where, []byte(" / / "))
	return !isRoot && bytes.HasPrefix(what, []byte("overlay ")) && bytes.Contains(what, []byte(",upperdir=/"))
}

// at returns the mount that is visible at exactly that path.
func (ms mounts) at(path string) *mountinfo.Info {
	for _, mount := range slices.Backward(ms) {
		if mount.Mountpoint == path {
			return mount
		}
	}
	return nil
}

// containing returns the mount that contains a path.
func (ms mounts) containing(path string) *mountinfo.Info {
	for path = filepath.Clean(path); ; path = filepath.Dir(path) {
		if mount := ms.at(path); mount != nil || path == filepath.Dir(path) {
			return mount
		}
	}
}

func isSameDevice(a, b *mountinfo.Info) bool { return a.Major == b.Major && a.Minor == b.Minor }

// ofDevice returns the first mount of the file system of another namespace's mount, or nil.
func (ms mounts) ofDevice(theirs *mountinfo.Info) *mountinfo.Info {
	for _, mount := range ms {
		if isSameDevice(mount, theirs) {
			return mount
		}
	}
	return nil
}

// pathOf returns the path at which the top of another namespace's mount is seen here, or "".
func (ms mounts) pathOf(theirs *mountinfo.Info) string {
	for _, mount := range ms {
		below, err := filepath.Rel(mount.Root, theirs.Root)
		if isSameDevice(mount, theirs) && err == nil && filepath.IsLocal(below) && below != "." {
			return filepath.Join(mount.Mountpoint, below)
		}
	}
	return ""
}

var (
	// anonDeviceTypes store data on disks, but have anonymous device numbers (major 0).
	anonDeviceTypes = []string{"btrfs", "bcachefs", "zfs", "nfs", "nfs4"}
	// imageTypes are read-only, and always full.
	imageTypes = []string{"squashfs", "erofs", "iso9660"}
)

// isReal reports whether a mount's file system is listed under id="/".
func isReal(mount *mountinfo.Info) bool {
	return mount.Major != 0 && !slices.Contains(imageTypes, mount.FSType) || slices.Contains(anonDeviceTypes, mount.FSType)
}

func (m *Monitor) deviceOf(mount *mountinfo.Info) string {
	isShare := strings.Contains(mount.Source, ":/") || strings.HasPrefix(mount.Source, "//")
	switch name := m.paths.DeviceName(uint32(mount.Major), uint32(mount.Minor)); {
	case mount.Major != 0 && !strings.HasPrefix(mount.Source, "/dev/"), strings.HasPrefix(name, "/dev/mapper/"):
		return name
	case mount.Major != 0, isShare, slices.Contains(anonDeviceTypes, mount.FSType):
		return mount.Source
	}
	return fmt.Sprintf("%d:%d", mount.Major, mount.Minor) // A source such as "tmpfs" is not unique.
}

func isReadOnly(mount *mountinfo.Info) bool { return strings.HasPrefix(mount.Options, "ro") }

// upperDir returns the host directory that receives an overlay mount's writes.
func (ms mounts) upperDir(overlay *mountinfo.Info) (string, bool) {
	dir := upperOption(overlay)
	if dir == "" || filepath.IsAbs(dir) {
		return dir, dir != ""
	}
	// For an image of very many layers, Docker gives "ID/diff" and mounts it at "ID/merged".
	if mount := ms.ofDevice(overlay); mount != nil {
		return filepath.Join(mount.Mountpoint, "../..", dir), true
	}
	return "", false
}

func upperOption(mount *mountinfo.Info) string {
	for option := range strings.SplitSeq(mount.VFSOptions, ",") {
		if dir, ok := strings.CutPrefix(option, "upperdir="); ok {
			if unescaped, err := strconv.Unquote(`"` + dir + `"`); err == nil { // The kernel's octal escapes are valid in Go.
				return unescaped
			}
			return dir
		}
	}
	return ""
}
