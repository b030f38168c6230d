package collector

import (
	"slices"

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
		noFiles, eachWorkload(func(w *workload, out *emitter) { out.addKnown(w.labels, w.logs.size) })).with(logSizes),
	gauge("container_volume_content_bytes", "What a volume's own files take, as du counts. A shared volume is on each of its containers.",
		noFiles, eachWorkload(volumeContents), "mountpoint", "volume").with(volumeSizes),
}}

func eachFilesystem(get func(*disk.Usage) value) seriesFunc {
	return func(r *reading, out *emitter) {
		for _, f := range r.filesystems {
			out.addKnown(r.root().labels, get(f.usage), f.device)
		}
	}
}

// eachLayer takes a running container's from its cgroup, which a sandbox has too, and a stopped one's from its workload.
func eachLayer(get func(c *node.Container, layer, logs *directory) value) seriesFunc {
	return both(
		eachCgroup(func(s *sample, out *emitter) {
			out.addKnown(s.labels, get(s.container, &s.layer, &s.logs), s.layer.device)
		}),
		eachWorkload(func(w *workload, out *emitter) {
			if w.Container.State != node.Running {
				out.addKnown(w.labels, get(w.Container, &w.layer, &w.logs), w.layer.device)
			}
		}))
}

// layerUsage adds the logs wherever cAdvisor does.
func layerUsage(c *node.Container, layer, logs *directory) value {
	if !layer.size.IsKnown() || c.Runtime == node.Containerd || logs.Directory == nil || logs.Filesystem != layer.Filesystem {
		return layer.size
	}
	return cgroupfs.Known(layer.bytes() + logs.bytes())
}

func layerLimit(_ *node.Container, layer, _ *directory) value {
	if layer.usage == nil {
		return value{}
	}
	return cgroupfs.Known(layer.usage.Size)
}

func volumeContents(w *workload, out *emitter) {
	for i := range w.volumes {
		out.addKnown(w.labels, w.volumes[i].size, w.volumes[i].mountpoint, w.volumes[i].name)
	}
}

func (w *workload) hasSize() bool {
	return w.layer.size.IsKnown() || w.logs.size.IsKnown() || slices.ContainsFunc(w.volumes, func(v volume) bool { return v.size.IsKnown() })
}

type diskReader struct{ *scanner }

func newDiskReader(s *scanner) reader {
	s.filesystems.want(disk.Wants{HostUsage: !s.config.OmitRoot, Containers: true, Stopped: true, BindMounts: s.config.MeasuredBindMounts})
	return diskReader{s}
}

func (d diskReader) read(r *reading) {
	snapshot := d.filesystems.await(r)
	// The logs come first. They are then measured before the layer, whose usage has them.
	measure := func(dir *directory, kind inputs) {
		if dir.Directory != nil && d.inputs&kind != 0 {
			dir.size = knownIf(d.filesystems.monitor.Size(dir.Directory, r.time))
		}
	}
	for i := range r.samples {
		if s := &r.samples[i]; s.container != nil && s.container.State == node.Running {
			if storage := snapshot.Containers[s.container.Key()]; storage != nil {
				s.layer, s.logs = directoryOf(storage.Layer), directoryOf(storage.Logs)
				measure(&s.logs, logSizes)
				measure(&s.layer, layerSizes)
			}
		}
	}
	for i := range r.workloads {
		w := &r.workloads[i]
		measure(&w.logs, logSizes)
		measure(&w.layer, layerSizes)
		for j := range w.volumes {
			measure(&w.volumes[j].directory, volumeSizes)
		}
	}
	for _, f := range snapshot.Real {
		if found := filesystemOf(f); found.usage != nil && r.root() != nil {
			r.filesystems = append(r.filesystems, found)
		}
	}
}
