package collector

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/linux/disk"
)

// Disk is the group of file systems and writable layers.
const Disk Group = "disk"

var diskGroup = group{name: Disk, onByDefault: true, newReader: newDiskReader, families: []family{
	gauge("container_fs_usage_bytes", "Size of a container's writable layer, measured about once a minute. On the root, space used on each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Used) }), eachCgroup(layerSize)), "device"),
	gauge("container_fs_limit_bytes", "Size of the file system that holds a container's writable layer. On the root, of each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Size) }), eachCgroup(layerLimit)), "device"),
	gauge("container_fs_inodes_free", "Free inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.FreeInodes, u.Inodes > 0) }), "device"),
	gauge("container_fs_inodes_total", "Inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.Inodes, u.Inodes > 0) }), "device"),
}}

func eachFilesystem(get func(*disk.Usage) value) seriesFunc {
	return func(r *reading, out *emitter) {
		for _, f := range r.filesystems {
			out.addKnown(r.root().labels, get(f.usage), f.device)
		}
	}
}

func layerSize(s *sample, out *emitter) { out.addKnown(s.labels, s.layerSize, s.layer.device) }

func layerLimit(s *sample, out *emitter) {
	if s.layer.usage != nil {
		out.add(s.labels, float64(s.layer.usage.Size), s.layer.device)
	}
}

type diskReader struct{ *scanner }

func newDiskReader(s *scanner) reader {
	s.filesystems.want(disk.Wants{HostUsage: !s.config.OmitRoot, Layers: true})
	return diskReader{s}
}

func (d diskReader) read(r *reading) {
	snapshot := d.filesystems.await(r)
	for i := range r.samples {
		s := &r.samples[i]
		if storage := storageOf(snapshot, s.container); storage != nil && storage.Layer != nil {
			s.layer = filesystemOf(storage.Layer.Filesystem)
			s.layerSize = knownIf(d.filesystems.monitor.LayerSize(storage.Layer, r.time))
		}
	}
	for _, f := range snapshot.Real {
		if found := filesystemOf(f); found.usage != nil && r.root() != nil {
			r.filesystems = append(r.filesystems, found)
		}
	}
}
