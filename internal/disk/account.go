package disk

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

// Account says what root's runtimes take on disk. It counts each directory once.
type Account struct {
	// Totals is over all file systems.
	Totals []Use
	// Filesystems has those that hold any of it, sorted by device.
	Filesystems []FilesystemAccount
}

// FilesystemAccount is the part of an [Account] that is on one file system.
type FilesystemAccount struct {
	Filesystem *Filesystem
	// Usage is nil if that is unknown.
	Usage *Usage
	Uses  []Use
	// Other is what all else takes there. It is unknown while any of Uses is.
	Other cgroupfs.Value
	// UnusedVolumes has the largest that no container has, the largest first.
	UnusedVolumes []UnusedVolume
}

// Purpose is whose something is, and what it is kept for.
type Purpose struct {
	Runtime node.Runtime
	Kind    store.Kind
	InUse   bool
}

// Use is what all of one purpose take. Its size is unknown until they have been measured.
type Use struct {
	Purpose
	Size cgroupfs.Value
}

// UnusedVolume is a volume that no container has.
type UnusedVolume struct {
	Runtime node.Runtime
	Name    string
	Bytes   uint64
}
