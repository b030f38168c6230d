package disk

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/mountinfo"
)

// Directory is a container's writable layer, its logs, one of its volumes, or an item of a runtime's store.
type Directory struct {
	// Filesystem is the directory's own project quota, if it has one.
	Filesystem *Filesystem

	// paths lead to Filesystem.
	paths []string
	// isWhole is true if all that Filesystem holds is the directory's. If not, content is what a
	// walk measures, or nil if there is to be none.
	isWhole bool
	content *content
	// idleSince is zero while a running container may write to it. If it isFixed, nothing else does either.
	idleSince time.Time
	isFixed   bool
}

// DirectoryID is equal for directories that are one, whichever containers have them.
type DirectoryID struct {
	content *content
	whole   *Filesystem
	// unmeasured is for a directory that has no size, and so is like no other.
	unmeasured *Directory
}

// ID returns its identity.
func (d *Directory) ID() DirectoryID {
	switch {
	case d.isWhole:
		return DirectoryID{whole: d.Filesystem}
	case d.content != nil:
		return DirectoryID{content: d.content}
	}
	return DirectoryID{unmeasured: d}
}

// localTypes are the file systems that are measured. A walk of any other may cross a network, and
// its use of space may be that of a server's other clients too.
var localTypes = []string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "bcachefs", "f2fs", "jfs", "tmpfs", "overlay", "vfat", "exfat", "ntfs3"}

// onHost finds the file system of a host's directory. It returns nil if there is none.
func (m *Monitor) onHost(t tree) (*Directory, *mountinfo.Info, error) {
	mount := m.hostMounts.containing(t.dir)
	if mount == nil {
		return nil, nil, nil
	}
	// The runtime's directory may be a symbolic link, which must be resolved against the host's root.
	ours, err := withTimeout(m.filesystem(mount), func() (string, error) { return securejoin.SecureJoin(m.paths.Rootfs, t.dir) })
	if errors.Is(err, errHung) {
		return nil, nil, err
	}
	if err != nil { // Probably a permission error, which measuring will report.
		ours = filepath.Join(m.paths.Rootfs, t.dir)
	}
	resolved, _ := filepath.Rel(m.paths.Rootfs, ours)
	resolved = filepath.Join("/", resolved)
	mount = m.hostMounts.containing(resolved)

	d := &Directory{Filesystem: m.filesystem(mount), paths: []string{filepath.Join(m.paths.Rootfs, mount.Mountpoint)}}
	if err := m.applyQuota(d, mount, ours); err != nil {
		return nil, nil, err
	}
	d.isWhole = !t.filesOnly && (d.isWhole || mount.Mountpoint == resolved && mount.Root == "/")
	if !slices.Contains(localTypes, mount.FSType) {
		d.isWhole = false
	} else if !d.isWhole {
		d.content = m.contentOf(t)
	}
	return d, mount, nil
}

// applyQuota gives a directory under a project quota a file system of its own. statfs there gives
// the quota's figures, so that path must never stand for the whole disk. See xfs_quota(8).
func (m *Monitor) applyQuota(d *Directory, mount *mountinfo.Info, ours string) error {
	if !strings.Contains(mount.VFSOptions, "prjquota") && mount.FSType != "ext4" { // ext4 can have them without the option.
		return nil
	}
	disk := d.Filesystem
	sizeAt := func(path string) uint64 {
		info, _ := disk.statPath(path)
		return info.usage.Size
	}
	top := m.topOf(mount)
	type sizes struct{ own, above, whole uint64 }
	size, err := withTimeout(disk, func() (sizes, error) {
		// Runtimes put the quota on the directory, or on its parent.
		return sizes{own: sizeAt(ours), above: sizeAt(filepath.Dir(filepath.Dir(ours))), whole: sizeAt(top)}, nil
	})
	d.paths = []string{top, d.paths[0]}
	if err == nil && size.own != 0 && size.own < size.whole {
		d.Filesystem = m.quota(mount, ours)
		d.paths = []string{ours}
		d.isWhole = size.own != size.above
	}
	return err
}

// topOf returns our path to the mount of a file system that shows most of it.
func (m *Monitor) topOf(mount *mountinfo.Info) string {
	top := mount
	for _, other := range m.hostMounts {
		if isSameDevice(other, mount) && len(other.Root) < len(top.Root) {
			top = other
		}
	}
	return filepath.Join(m.paths.Rootfs, top.Mountpoint)
}

func (m *Monitor) contentOf(t tree) *content {
	if m.contents[t] == nil {
		m.contents[t] = &content{tree: t}
	}
	return m.contents[t]
}
