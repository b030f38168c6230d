package disk

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/mountinfo"

	"container_exporter/internal/linux"
	"container_exporter/internal/linux/kernelfile"
	"container_exporter/inventory"
)

// Storage lists where one running container writes. It is immutable.
type Storage struct {
	// Layer is nil if the container's root could not be found.
	Layer   *Layer
	Volumes []Volume

	pid int
	// complete is false if a file system hung. The next refresh then tries again.
	complete bool
}

// Volume is a directory that a container may write to.
type Volume struct {
	// Mountpoint is its path inside the container.
	Mountpoint string
	Filesystem *Filesystem

	paths []string
}

// findStorage reads the container's own mount table, which works for every runtime.
func (m *Monitor) findStorage(c *inventory.Container) *Storage {
	s := &Storage{pid: c.PID, complete: true}
	table, err := parseMounts(m.buffer.ReadFile(kernelfile.WorkingDir, m.mountinfoOf(c.PID), kernelfile.Paged))
	if err != nil {
		m.report(err)
		return s
	}
	failed := func(err error) bool {
		s.complete = s.complete && !errors.Is(err, errHung)
		m.report(err)
		return err != nil
	}
	root := filepath.Join(m.paths.Procfs, strconv.Itoa(c.PID), "root")
	if layer, err := m.findLayer(table.at("/"), root, linux.UID(c.UID)); !failed(err) {
		s.Layer = layer
	}
	if !m.wants.Volumes {
		return s
	}
	for _, volume := range c.Volumes {
		if slices.ContainsFunc(s.Volumes, func(v Volume) bool { return v.Mountpoint == volume.Destination }) {
			continue
		}
		if found, isDir, err := m.findVolume(volume, table, root); !failed(err) && isDir {
			s.Volumes = append(s.Volumes, found)
		}
	}
	return s
}

func (m *Monitor) findLayer(mount *mountinfo.Info, root string, owner linux.UID) (*Layer, error) {
	if mount == nil || owner != 0 && strings.HasPrefix(mount.FSType, "fuse") { // Not even root may look into a user's FUSE mount.
		return nil, nil
	}
	layer := &Layer{ReadOnly: isReadOnly(mount), owner: owner}
	upper, isOverlay := m.hostMounts.upperDir(mount)
	if !isOverlay {
		layer.Filesystem, layer.paths = m.filesystem(mount), []string{root}
		return layer, nil
	}
	below := m.hostMounts.containing(upper)
	if below == nil {
		return nil, nil
	}
	// The runtime's directory may be a symbolic link, which must be resolved against the host's root.
	dir, err := withTimeout(m.filesystem(below), func() (string, error) { return securejoin.SecureJoin(m.paths.Rootfs, upper) })
	if errors.Is(err, errHung) {
		return nil, err
	}
	if err != nil { // Probably a permission error, which measuring the layer will report.
		dir = filepath.Join(m.paths.Rootfs, upper)
	}
	if onHost, err := filepath.Rel(m.paths.Rootfs, dir); err == nil {
		below = m.hostMounts.containing("/" + onHost)
	}
	layer.Filesystem, layer.dir = m.filesystem(below), upper
	layer.paths = []string{filepath.Join(m.paths.Rootfs, below.Mountpoint)}
	return layer, nil
}

// findVolume prefers the path through /proc/PID/root. That needs CAP_SYS_PTRACE, but also reaches
// tmpfs mounts, and mounts made after our own container started.
func (m *Monitor) findVolume(volume inventory.Volume, table mounts, root string) (found Volume, isDir bool, err error) {
	found.Mountpoint = volume.Destination
	mount := table.at(filepath.Clean(volume.Destination))
	if mount != nil {
		found.paths = append(found.paths, filepath.Join(root, mount.Mountpoint))
	}
	if volume.Source != "" {
		found.paths = append(found.paths, filepath.Join(m.paths.Rootfs, volume.Source))
		if mount == nil { // The destination leads through a symbolic link.
			mount = m.hostMounts.containing(volume.Source)
		}
	}
	if mount == nil {
		return found, false, nil
	}
	found.Filesystem = m.filesystem(mount)
	at, err := withTimeout(found.Filesystem, func() (pathInfo, error) { return found.Filesystem.statFirst(found.paths) })
	return found, at.isDir && at.usage.Size > 0, err // Pseudo file systems, such as proc, have size 0.
}
