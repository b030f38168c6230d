package disk

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// Storage lists where one container writes. It is immutable.
type Storage struct {
	// Layer and Logs are nil if they could not be found.
	Layer, Logs *Directory
	// SharedMemory is its /dev/shm, or nil.
	SharedMemory *Directory
	// ReadOnly is true if it cannot write to its layer.
	ReadOnly bool
	Volumes  []Volume

	of    subject
	owner host.UID
	// complete is false if a file system hung. The next refresh then tries again.
	complete bool
}

// Volume is a directory that a container may write to.
type Volume struct {
	*Directory
	// Mountpoint is its path inside the container. Name is empty unless it is measured.
	Mountpoint, Name string
}

// subject is what a container's storage depends on.
type subject struct {
	// pid is 0 unless it runs.
	pid int
	// run tells that it has run again between two scrapes.
	run     node.RunID
	layer   string
	logs    node.Logs
	volumes int
	hasPod  bool
}

func subjectOf(c *node.Container) subject {
	of := subject{layer: c.Layer, logs: c.Logs, volumes: len(c.Volumes), hasPod: c.Status != nil}
	if run := c.LastRun(); run != nil {
		of.run = run.ID
	}
	if c.State == node.Running {
		of.pid = c.PID()
	}
	return of
}

func (s *Storage) isRunning() bool { return s.of.pid != 0 }

// directories yields all of a container's.
func (s *Storage) directories() (all []*Directory) {
	for _, v := range s.Volumes {
		all = append(all, v.Directory)
	}
	return slices.DeleteFunc(append(all, s.Layer, s.Logs, s.SharedMemory), func(d *Directory) bool { return d == nil })
}

// finder finds one container's storage. While that runs, its own mount table says where it
// writes, which works for every runtime.
type finder struct {
	*Monitor
	owner host.UID
	// table is nil for a stopped container. root is /proc/PID/root.
	table mounts
	root  string
}

func (m *Monitor) findStorage(c *node.Container) *Storage {
	s := &Storage{of: subjectOf(c), owner: host.UID(c.UID), complete: true}
	f := finder{Monitor: m, owner: s.owner}
	failed := func(err error) bool {
		s.complete = s.complete && !errors.Is(err, errHung)
		m.report(err)
		return err != nil
	}
	var err error
	if s.isRunning() {
		f.root = filepath.Join(m.paths.Procfs, strconv.Itoa(s.of.pid), "root")
		f.table, err = m.mountsOf(s.of.pid, c.Volumes)
		if failed(err) {
			return s
		}
	}
	s.Layer, err = f.findLayer(c.Layer)
	s.ReadOnly = !failed(err) && f.table.at("/") != nil && isReadOnly(f.table.at("/"))
	if filepath.IsAbs(c.Logs.Dir) {
		s.Logs, _, err = m.onHost(tree{dir: c.Logs.Dir, owner: f.owner, filesOnly: true, prefix: c.Logs.Prefix})
		failed(err)
	}
	for _, volume := range c.Volumes {
		if slices.ContainsFunc(s.Volumes, func(v Volume) bool { return v.Mountpoint == volume.Destination }) {
			continue
		}
		if found, err := f.findVolume(m.named(volume, c.Status)); !failed(err) && found.Directory != nil {
			s.Volumes = append(s.Volumes, found)
		}
	}
	if !slices.ContainsFunc(s.Volumes, func(v Volume) bool { return v.Mountpoint == sharedMemoryPath }) {
		s.SharedMemory, err = f.findSharedMemory()
		failed(err)
	}
	for _, d := range s.directories() {
		if !s.isRunning() {
			d.idleSince = time.Now()
			d.isFixed = d == s.Layer
		}
	}
	return s
}

// findLayer takes the directory that the runtime names, which may be empty.
func (f finder) findLayer(named string) (*Directory, error) {
	mount := f.table.at("/")
	if hosts := f.hostMounts.at("/"); mount != nil && hosts != nil && isSameDevice(mount, hosts) && mount.Root == hosts.Root {
		return nil, nil // A service of systemd has the host's root, and no layer.
	}
	// A user's runtime has mounts of its own, so the table's path need not be the host's.
	if mount != nil && (f.owner == 0 || named == "") {
		if upper, isOverlay := f.hostMounts.upperDir(mount); isOverlay {
			named = upper
		} else if named == "" && mount.FSType == "btrfs" && mount.Root != "/" && strings.HasSuffix(mount.VFSOptions, "subvol="+mount.Root) {
			named = f.hostMounts.pathOf(mount) // containerd names a subvolume only by its number.
		}
	}
	switch {
	case filepath.IsAbs(named) && (mount == nil || mount.FSType != "zfs"):
		layer, _, err := f.onHost(tree{dir: named, owner: f.owner})
		return layer, err
	case mount == nil, f.isClosed(mount):
		return nil, nil
	}
	// A dataset of ZFS, or a thin device, is the container's alone.
	isWhole := mount.Root == "/" && slices.Contains(localTypes, mount.FSType)
	return &Directory{Filesystem: f.filesystem(mount), paths: []string{f.root}, isWhole: isWhole}, nil
}

const sharedMemoryPath = "/dev/shm"

// findSharedMemory finds none that is the host's own. Every container has one, so it is no fault to lack the right to see it.
func (f finder) findSharedMemory() (*Directory, error) {
	mount := f.table.at(sharedMemoryPath)
	if mount == nil || mount.FSType != "tmpfs" {
		return nil, nil
	}
	paths := []string{filepath.Join(f.root, sharedMemoryPath)}
	if onHost := f.hostMounts.ofDevice(mount); onHost != nil {
		if onHost.Mountpoint == sharedMemoryPath {
			return nil, nil
		}
		paths = slices.Insert(paths, 0, filepath.Join(f.paths.Rootfs, onHost.Mountpoint))
	}
	d := &Directory{Filesystem: f.filesystem(mount), paths: paths}
	_, err := withTimeout(d.Filesystem, func() (pathInfo, error) { return d.Filesystem.statFirst(paths) })
	if errors.Is(err, errHung) {
		return nil, err
	}
	if err != nil {
		return nil, nil //nolint:nilerr // See above.
	}
	return d, nil
}

// isClosed is true of a user's FUSE mount, into which not even root may look.
func (f finder) isClosed(mount *mountinfo.Info) bool {
	return f.owner != 0 && strings.HasPrefix(mount.FSType, "fuse")
}

// named gives a volume a name if it is to be measured. Only the API server knows a pod's name for a claim.
func (m *Monitor) named(volume node.Volume, status *node.ContainerStatus) node.Volume {
	if status != nil && status.Volumes[volume.Destination].Name != "" {
		volume.Name = status.Volumes[volume.Destination].Name
	}
	isWanted := func(pattern string) bool { return isWithin(volume.Source, pattern) }
	if volume.Name == "" && slices.ContainsFunc(m.wants.BindMounts, isWanted) {
		volume.Name = filepath.Clean(volume.Source)
	}
	return volume
}

// isWithin tells whether a path, or a directory above it, is the one that pattern names or matches.
func isWithin(path, pattern string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	pattern = filepath.Clean(pattern)
	for dir := filepath.Clean(path); ; dir = filepath.Dir(dir) {
		if matches, _ := filepath.Match(pattern, dir); matches || dir == pattern {
			return true
		}
		if dir == "/" {
			return false
		}
	}
}

// findVolume returns no directory for a single file, or for a pseudo file system such as proc.
func (f finder) findVolume(volume node.Volume) (found Volume, err error) {
	found.Mountpoint = volume.Destination
	mount := f.table.at(filepath.Clean(volume.Destination)) // It is nil too if the destination leads through a symbolic link.
	if f.table == nil && volume.Name == "" || mount != nil && f.isClosed(mount) {
		return found, nil
	}
	var d *Directory
	var paths []string
	if mount != nil {
		// That path needs CAP_SYS_PTRACE, but also reaches a tmpfs, and mounts made after our own container started.
		paths = append(paths, filepath.Join(f.root, mount.Mountpoint))
	}
	if filepath.IsAbs(volume.Source) {
		var onHost *mountinfo.Info
		d, onHost, err = f.onHost(tree{dir: f.wholeVolume(volume), owner: f.owner})
		if err != nil {
			return found, err
		}
		if d != nil && mount != nil && !isSameDevice(onHost, mount) {
			d = nil // It is mounted only in the runtime's own namespace.
		}
		paths = append(paths, filepath.Join(f.paths.Rootfs, volume.Source))
	}
	switch {
	case d != nil && !d.Filesystem.IsQuota:
		d.paths = append(d.paths, paths...)
	case d == nil && mount == nil:
		return found, nil
	case d == nil:
		d = &Directory{Filesystem: f.filesystem(mount), paths: paths, isWhole: mount.Root == "/" && slices.Contains(localTypes, mount.FSType)}
	}
	at, err := withTimeout(d.Filesystem, func() (pathInfo, error) { return d.Filesystem.statFirst(paths) })
	if !at.isDir || at.usage.Size == 0 {
		return found, err
	}
	found.Directory = d
	found.Name = volume.Name
	if volume.Name == "" {
		d.isWhole = false
		d.content = nil
	}
	return found, nil
}

// wholeVolume returns the emptyDir of which a container mounts only a subPath, or else the source.
func (f finder) wholeVolume(volume node.Volume) string {
	if pod, below, isSubPath := strings.Cut(volume.Source, "/volume-subpaths/"); isSubPath && volume.Name != "" {
		name, _, _ := strings.Cut(below, "/")
		emptyDir := filepath.Join(pod, "volumes/kubernetes.io~empty-dir", name)
		if _, err := f.owner.Stat(f.paths.Rootfs, emptyDir); err == nil {
			return emptyDir
		}
	}
	return volume.Source
}
