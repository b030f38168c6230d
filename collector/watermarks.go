package collector

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/disk"
	"container_exporter/internal/lifecycle"
	"container_exporter/internal/node"
)

// space finds, in one reading, the disks and limits that each container's watermarks are of.
type space struct {
	workloads []workload
	marks     lifecycle.Watermarks
	// largest is filled only once a file system is past a watermark.
	largest map[*disk.Filesystem]string
}

// disksOf appends a container's. A stopped one has none, as it writes nothing.
func (s *space) disksOf(w *workload, disks []lifecycle.Disk) []lifecycle.Disk {
	if w.Container.State != node.Running {
		return disks
	}
	if !w.isReadOnly {
		disks = s.appendFilesystem(disks, &w.layer, lifecycle.WritableLayer, "")
	}
	if w.logs.Directory != nil && (w.isReadOnly || w.layer.Directory == nil || w.layer.Filesystem != w.logs.Filesystem) {
		disks = s.appendFilesystem(disks, &w.logs, lifecycle.Logs, "")
	}
	for i := range w.volumes {
		disks = s.appendFilesystem(disks, &w.volumes[i].directory, lifecycle.Volume, w.volumes[i].mountpoint)
	}
	if w.Status != nil {
		disks = s.appendPodLimits(disks, w)
	}
	return disks
}

func (s *space) appendFilesystem(disks []lifecycle.Disk, dir *directory, reason lifecycle.Reason, mountpoint string) []lifecycle.Disk {
	if dir.usage == nil {
		return disks
	}
	d := lifecycle.Disk{Reason: reason, Mountpoint: mountpoint, Used: dir.usage.Used, Available: dir.usage.Available}
	if dir.Filesystem.IsQuota {
		d.Limit = "its quota"
	} else {
		d.Device = dir.device
		if d.IsPast(s.marks) {
			d.LargestUser = s.largestOn(dir.Filesystem)
		}
	}
	return append(disks, d)
}

// appendPodLimits appends the limits past which the kubelet evicts a pod.
func (s *space) appendPodLimits(disks []lifecycle.Disk, w *workload) []lifecycle.Disk {
	add := func(reason lifecycle.Reason, mountpoint, limitName string, used uint64, limit int64) {
		if limit > 0 {
			within := min(used, uint64(limit))
			disks = append(disks, lifecycle.Disk{
				Reason: reason, Mountpoint: mountpoint, Limit: limitName, Used: used, Available: uint64(limit) - within, Excess: used - within,
			})
		}
	}
	for _, v := range w.volumes {
		add(lifecycle.Volume, v.mountpoint, "its sizeLimit", v.bytes(), w.Status.Volumes[v.mountpoint].SizeLimit)
	}
	add(lifecycle.EphemeralStorage, "", "its container's limit", w.layer.bytes()+w.logs.bytes(), w.Status.StorageLimit)
	if w.Status.PodStorageLimit > 0 {
		add(lifecycle.EphemeralStorage, "", "its pod's limit", s.usedByPod(w.Container.Labels[node.LabelPodUID]), w.Status.PodStorageLimit)
	}
	return disks
}

// usedByPod adds up a pod's layers, logs and emptyDirs, as far as they have been measured.
func (s *space) usedByPod(uid string) (used uint64) {
	var counted []string
	for i := range s.workloads {
		w := &s.workloads[i]
		if w.Status == nil || w.Container.Labels[node.LabelPodUID] != uid {
			continue
		}
		used += w.layer.bytes() + w.logs.bytes()
		for _, v := range w.volumes {
			if w.Status.Volumes[v.mountpoint].IsEphemeral && !slices.Contains(counted, v.name) {
				used, counted = used+v.bytes(), append(counted, v.name)
			}
		}
	}
	return used
}

// largestOn describes the layer, logs or volume that takes most of a file system, or gives "".
func (s *space) largestOn(f *disk.Filesystem) string {
	if s.largest != nil {
		return s.largest[f]
	}
	s.largest = map[*disk.Filesystem]string{}
	most := map[*disk.Filesystem]uint64{}
	for i := range s.workloads {
		w := &s.workloads[i]
		note := func(d *directory, what string) {
			if d.bytes() > 0 && d.bytes() > most[d.Filesystem] {
				most[d.Filesystem] = d.bytes()
				s.largest[d.Filesystem] = fmt.Sprintf("the %s of %s, with %s", what, w.Container.LastingName(), humanize.IBytes(d.bytes()))
			}
		}
		note(&w.layer, "writable layer")
		note(&w.logs, "log")
		for _, v := range w.volumes {
			note(&v.directory, "volume "+v.name)
		}
	}
	return s.largest[f]
}
