package disk

import (
	"strings"

	"container_exporter/cgroupfs"
)

// Space is a container's [Storage] with the figures of one moment.
type Space struct {
	Layer, Logs, SharedMemory Measured
	ReadOnly                  bool
	Volumes                   []MeasuredVolume
}

// Measured is a layer, logs or a volume with its figures. The zero value is none.
type Measured struct {
	*Directory
	// Device and Usage are its file system's. Usage is nil if that is unknown.
	Device string
	Usage  *Usage
	// Size is what its own files take. It is unknown unless somebody asks for it to be measured.
	Size cgroupfs.Value
	// IsPending is true while a size that was asked for is unknown. No sum may then count it as 0.
	IsPending bool
}

// MeasuredVolume is a [Volume] with its figures.
type MeasuredVolume struct {
	Measured
	Mountpoint, Name string
}

// Bytes is its size, or 0.
func (m *Measured) Bytes() uint64 {
	return m.Size.OrZero()
}

// InodeShare is the part of its file system's inodes that is used. It is 0 where there is no fixed number, and
// under FUSE, whose servers often give made-up figures.
func (m *Measured) InodeShare() float64 {
	if m.Usage == nil || m.Usage.FreeInodes >= m.Usage.Inodes || strings.HasPrefix(m.Filesystem.fsType, "fuse") {
		return 0
	}
	return 1 - float64(m.Usage.FreeInodes)/float64(m.Usage.Inodes)
}

// Measured returns the directory with its file system's present usage. d may be nil.
func (d *Directory) Measured() Measured {
	if d == nil {
		return Measured{}
	}
	return Measured{Directory: d, Device: d.Filesystem.Device, Usage: d.Filesystem.Usage()}
}

// Set takes a container's storage, which may be nil. It reuses the slice of volumes.
func (s *Space) Set(storage *Storage) {
	*s = Space{Volumes: s.Volumes[:0]}
	if storage == nil {
		return
	}
	s.Layer = storage.Layer.Measured()
	s.Logs = storage.Logs.Measured()
	s.SharedMemory = storage.SharedMemory.Measured()
	s.ReadOnly = storage.ReadOnly
	for _, v := range storage.Volumes {
		s.Volumes = append(s.Volumes, MeasuredVolume{Measured: v.Measured(), Mountpoint: v.Mountpoint, Name: v.Name})
	}
}

// HasSize tells whether any of its directories has been measured.
func (s *Space) HasSize() bool {
	for i := range s.Volumes {
		if s.Volumes[i].Size.IsKnown() {
			return true
		}
	}
	return s.Layer.Size.IsKnown() || s.Logs.Size.IsKnown()
}
