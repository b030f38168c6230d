package collector

import (
	"strconv"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

// Disk is the group of file systems, and of what containers' layers, logs and volumes take.
const Disk Group = "disk"

var diskGroup = group{name: Disk, onByDefault: true, provides: sizes, newReader: newDiskReader, families: []family{
	gauge("container_fs_usage_bytes", "Size of a container's writable layer, measured about once a minute. Outside containerd, with its logs if they are on that device. On the root, space used on each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Used) }), eachLayer(layerUsage)), "device").with(layerSizes | logSizes),
	gauge("container_fs_limit_bytes", "Size of the file system that holds a container's writable layer, or of the layer's quota. On the root, of each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Size) }), eachLayer(layerLimit)), "device"),
	gauge("container_fs_inodes_free", "Free inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.FreeInodes, u.Inodes > 0) }), "device"),
	gauge("container_fs_inodes_total", "Inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.Inodes, u.Inodes > 0) }), "device"),
	gauge("container_log_size_bytes", "Size of the container's log files, rotated ones too. Absent if it has none.",
		noFiles, eachContainer(func(c *containerSample, out *emitter) { out.addKnown(c.labels, c.space.Logs.Size) })).with(logSizes),
	gauge("container_volume_content_bytes", "Size of the files in a volume, as du counts it. A shared volume is reported for each of its containers.",
		noFiles, eachContainer(volumeContents), "mountpoint", "volume").with(volumeSizes),
	gauge("machine_container_storage_bytes", "Disk space that a runtime uses for its images, build_cache, volumes, layers or logs. Shared data counts once. Rootless runtimes do not count.",
		noFiles, runtimeStorage, "in_use", "kind", "runtime").with(storeSizes),
	gauge("container_exporter_oldest_size_age_seconds", "Age of the oldest exported directory size, among directories that can change.",
		noFiles, oldestSizeAge).with(sizes),
}}

func eachFilesystem(get func(*disk.Usage) value) seriesFunc {
	return func(r *reading, out *emitter) {
		for _, f := range r.filesystems {
			out.addKnown(r.root().labels, get(f.usage), f.device)
		}
	}
}

// eachLayer takes a running container's from its cgroup, which a sandbox has too, and a stopped one's from its space.
func eachLayer(get func(c *node.Container, layer, logs *disk.Measured) value) seriesFunc {
	return both(
		eachCgroup(func(s *sample, out *emitter) {
			out.addKnown(s.labels, get(s.container, &s.layer, &s.logs), s.layer.Device)
		}),
		eachContainer(func(c *containerSample, out *emitter) {
			if c.State != node.Running {
				out.addKnown(c.labels, get(c.Container, &c.space.Layer, &c.space.Logs), c.space.Layer.Device)
			}
		}))
}

// layerUsage adds the logs wherever cAdvisor does.
func layerUsage(c *node.Container, layer, logs *disk.Measured) value {
	if !layer.Size.IsKnown() || c.Runtime == node.Containerd || logs.Directory == nil || logs.Filesystem != layer.Filesystem {
		return layer.Size
	}
	return knownIf(layer.Bytes()+logs.Bytes(), !logs.IsPending)
}

func layerLimit(_ *node.Container, layer, _ *disk.Measured) value {
	if layer.Usage == nil {
		return value{}
	}
	return cgroupfs.Known(layer.Usage.Size)
}

func volumeContents(c *containerSample, out *emitter) {
	for _, v := range c.space.Volumes {
		out.addKnown(c.labels, v.Size, v.Mountpoint, v.Name)
	}
}

func runtimeStorage(r *reading, out *emitter) {
	if r.storage == nil {
		return
	}
	for _, use := range r.storage.Totals {
		out.addKnown(r.machineLabels, use.Size, strconv.FormatBool(use.InUse), string(use.Kind), string(use.Runtime))
	}
}

func oldestSizeAge(r *reading, out *emitter) {
	if !r.oldestSize.IsZero() {
		out.add(noLabels, max(r.time.Sub(r.oldestSize), 0).Round(time.Second).Seconds())
	}
}

type diskReader struct {
	filesystems *filesystems
	inputs      inputs
}

func newDiskReader(s setup) reader {
	s.filesystems.want(disk.Wants{
		HostUsage: !s.config.OmitRoot, Containers: true, Stopped: true, Stores: s.inputs&storeSizes != 0, BindMounts: s.config.MeasuredBindMounts,
	})
	return diskReader{filesystems: s.filesystems, inputs: s.inputs}
}

func (d diskReader) read(r *reading) {
	snapshot := d.filesystems.await(r)
	if d.filesystems.monitor == nil {
		return
	}
	survey := d.filesystems.monitor.Survey(r.time)
	measure := func(dir *disk.Measured, kind inputs) {
		if d.inputs&kind != 0 {
			survey.Measure(dir)
		}
	}
	for i := range r.samples {
		s := &r.samples[i]
		if s.container == nil || s.container.State != node.Running {
			continue
		}
		if storage := snapshot.Containers[s.container.Key()]; storage != nil {
			s.layer = storage.Layer.Measured()
			s.logs = storage.Logs.Measured()
			measure(&s.logs, logSizes)
			measure(&s.layer, layerSizes)
		}
	}
	for i := range r.containers {
		space := &r.containers[i].space
		measure(&space.Logs, logSizes)
		measure(&space.Layer, layerSizes)
		for j := range space.Volumes {
			measure(&space.Volumes[j].Measured, volumeSizes)
		}
	}
	r.storage = survey.Account(snapshot)
	r.oldestSize = survey.Oldest
	r.incomplete = r.incomplete || survey.IsIncomplete
	for _, f := range snapshot.Real {
		if usage := f.Usage(); usage != nil && r.root() != nil {
			r.filesystems = append(r.filesystems, filesystem{device: f.Device, usage: usage})
		}
	}
}
