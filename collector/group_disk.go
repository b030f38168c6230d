package collector

import (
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
	gauge("container_volume_content_bytes", "What a volume's own files take, as du counts. A shared volume is on each of its containers.",
		noFiles, eachContainer(volumeContents), "mountpoint", "volume").with(volumeSizes),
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
	return cgroupfs.Known(layer.Bytes() + logs.Bytes())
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

type diskReader struct {
	filesystems *filesystems
	inputs      inputs
}

func newDiskReader(s setup) reader {
	s.filesystems.want(disk.Wants{HostUsage: !s.config.OmitRoot, Containers: true, Stopped: true, BindMounts: s.config.MeasuredBindMounts})
	return diskReader{filesystems: s.filesystems, inputs: s.inputs}
}

func (d diskReader) read(r *reading) {
	snapshot := d.filesystems.await(r)
	// The logs come first. They are then measured before the layer, whose usage has them.
	measure := func(dir *disk.Measured, kind inputs) {
		if dir.Directory != nil && d.inputs&kind != 0 {
			dir.Size = knownIf(d.filesystems.monitor.Size(dir.Directory, r.time))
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
	for _, f := range snapshot.Real {
		if usage := f.Usage(); usage != nil && r.root() != nil {
			r.filesystems = append(r.filesystems, filesystem{device: f.Device, usage: usage})
		}
	}
}
