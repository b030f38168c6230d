package health

import (
	"slices"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

// diskFinder finds the file systems and limits that each container's watermarks are of.
type diskFinder struct {
	subjects []Subject
	// storage is nil if the runtimes' stores are not measured.
	storage *disk.Account
	marks   Watermarks
	// largest has the file systems that are past a watermark, by device.
	largest map[string]string
	// toldShared has the shared memory that is past a watermark, once a container has its alert.
	toldShared []*disk.Filesystem
}

// appendDisks appends a container's. A stopped one has none, as it writes nothing.
func (f *diskFinder) appendDisks(disks []Disk, s Subject) []Disk {
	if s.State != node.Running {
		return disks
	}
	space := s.Space
	if !space.ReadOnly {
		disks = f.appendFilesystem(disks, &space.Layer, WritableLayer, "")
	}
	hasWritableLayer := !space.ReadOnly && space.Layer.Directory != nil
	if space.Logs.Directory != nil && (!hasWritableLayer || space.Layer.Filesystem != space.Logs.Filesystem) {
		disks = f.appendFilesystem(disks, &space.Logs, Logs, "")
	}
	for i := range space.Volumes {
		v := &space.Volumes[i]
		disks = f.appendFilesystem(disks, &v.Measured, Volume, v.Mountpoint)
	}
	disks = f.appendSharedMemory(disks, s)
	if s.Status != nil {
		disks = f.appendPodLimits(disks, s)
	}
	return disks
}

func (f *diskFinder) appendFilesystem(disks []Disk, dir *disk.Measured, reason Reason, mountpoint string) []Disk {
	if dir.Usage == nil {
		return disks
	}
	d := Disk{Reason: reason, Mountpoint: mountpoint, Used: dir.Usage.Used, Available: dir.Usage.Available, InodeShare: dir.InodeShare()}
	if dir.Filesystem.IsQuota {
		d.Limit = "its quota"
		return append(disks, d)
	}
	d.Device = dir.Device
	if d.isPast(f.marks) {
		d.LargestUser = f.largestOn(dir.Device)
	}
	return append(disks, d)
}

// appendSharedMemory takes /dev/shm for a limit of the container's own, though a pod's containers share it.
func (f *diskFinder) appendSharedMemory(disks []Disk, s Subject) []Disk {
	shared := &s.Space.SharedMemory
	if shared.Usage == nil {
		return disks
	}
	d := Disk{Reason: SharedMemory, Used: shared.Usage.Used, Available: shared.Usage.Available}
	if !d.isPast(f.marks) {
		return disks
	}
	d.Limit = "its size, " + humanize.IBytes(shared.Usage.Size)
	d.IsToldByOther = slices.Contains(f.toldShared, shared.Filesystem)
	if !d.IsToldByOther && exemptionOfLimit(s.Container) == "" {
		f.toldShared = append(f.toldShared, shared.Filesystem)
	}
	return append(disks, d)
}

// appendPodLimits appends the limits past which the kubelet evicts a pod.
func (f *diskFinder) appendPodLimits(disks []Disk, s Subject) []Disk {
	add := func(reason Reason, mountpoint, limitName string, used uint64, limit int64) {
		if limit <= 0 {
			return
		}
		within := min(used, uint64(limit))
		disks = append(disks, Disk{
			Reason: reason, Mountpoint: mountpoint, Limit: limitName, Used: used, Available: uint64(limit) - within, Excess: used - within,
		})
	}
	for _, v := range s.Space.Volumes {
		add(Volume, v.Mountpoint, "its sizeLimit", v.Bytes(), s.Status.Volumes[v.Mountpoint].SizeLimit)
	}
	add(EphemeralStorage, "", "its container's limit", s.Space.Layer.Bytes()+s.Space.Logs.Bytes(), s.Status.StorageLimit)
	if limit := s.Pod.Status.StorageLimit; limit > 0 {
		add(EphemeralStorage, "", "its pod's limit", f.usedBy(s.Pod), limit)
	}
	return disks
}

// usedBy adds up a pod's layers, logs and emptyDirs, as far as they have been measured.
func (f *diskFinder) usedBy(pod *node.Pod) (used uint64) {
	var counted []string
	for _, s := range f.subjects {
		if s.Status == nil || s.Pod != pod {
			continue
		}
		used += s.Space.Layer.Bytes() + s.Space.Logs.Bytes()
		for _, v := range s.Space.Volumes {
			if s.Status.Volumes[v.Mountpoint].IsEphemeral && !slices.Contains(counted, v.Name) {
				used += v.Bytes()
				counted = append(counted, v.Name)
			}
		}
	}
	return used
}
