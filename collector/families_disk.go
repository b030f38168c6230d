package collector

import (
	"slices"

	"github.com/prometheus/procfs/blockdevice"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
)

var diskIOFamilies = []family{
	counter("container_fs_reads_bytes_total", "Bytes read from the device.",
		cgroupfs.DiskIO, transferred(cgroupfs.Read), "device"),
	counter("container_fs_writes_bytes_total", "Bytes written to the device.",
		cgroupfs.DiskIO, transferred(cgroupfs.Write), "device"),
	counter("container_fs_reads_total", "Reads from the device.",
		cgroupfs.DiskIO, requests(cgroupfs.Read, func(d *blockdevice.IOStats) uint64 { return d.ReadIOs }), "device"),
	counter("container_fs_writes_total", "Writes to the device.",
		cgroupfs.DiskIO, requests(cgroupfs.Write, func(d *blockdevice.IOStats) uint64 { return d.WriteIOs }), "device"),
	counter("container_blkio_device_usage_total", "Bytes transferred, by device and operation.",
		cgroupfs.DiskIO, blkioUsage, "device", "major", "minor", "operation"),

	counter("container_fs_sector_reads_total", "Sectors read from the device. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.ReadSectors }), "device"),
	counter("container_fs_sector_writes_total", "Sectors written to the device. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.WriteSectors }), "device"),
	counter("container_fs_reads_merged_total", "Reads that were joined to a neighbour. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.ReadMerges }), "device"),
	counter("container_fs_writes_merged_total", "Writes that were joined to a neighbour. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.WriteMerges }), "device"),
	counter("container_fs_read_seconds_total", "Time that all reads took together. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.ReadTicks }), "device"),
	counter("container_fs_write_seconds_total", "Time that all writes took together. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.WriteTicks }), "device"),
	counter("container_fs_io_time_seconds_total", "Time in which the device was busy. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.IOsTotalTicks }), "device"),
	counter("container_fs_io_time_weighted_seconds_total", "Busy time of the device, times the requests then in progress. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.WeightedIOTicks }), "device"),
	gauge("container_fs_io_current", "Requests to the device that are in progress. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.IOsInProgress }), "device"),
}

var diskFamilies = []family{
	gauge("container_fs_usage_bytes", "Size of a container's writable layer, measured about once a minute. On the root, space used on each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Used) }), eachCgroup(layerSize)), "device"),
	gauge("container_fs_limit_bytes", "Size of the file system that holds a container's writable layer. On the root, of each file system.",
		noFiles, both(eachFilesystem(func(u *disk.Usage) value { return cgroupfs.Known(u.Size) }), eachCgroup(layerLimit)), "device"),
	gauge("container_fs_inodes_free", "Free inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.FreeInodes, u.Inodes > 0) }), "device"),
	gauge("container_fs_inodes_total", "Inodes of each file system that has a fixed number. Only on the root.",
		noFiles, eachFilesystem(func(u *disk.Usage) value { return knownIf(u.Inodes, u.Inodes > 0) }), "device"),
}

// milliseconds is how many of them make the unit that is served.
const milliseconds = 1000

func both(first, second seriesFunc) seriesFunc {
	return func(r *reading, out *emitter) {
		first(r, out)
		second(r, out)
	}
}

func transferred(operation cgroupfs.Operation) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) {
		for i, device := range s.devices {
			out.addKnown(s.labels, s.IO[i].Bytes[operation], device.name)
		}
	})
}

// requests takes the disk's own count where the root cgroup has none, as for a partition.
func requests(operation cgroupfs.Operation, ofDisk func(*blockdevice.IOStats) uint64) seriesFunc {
	ofCgroups := eachCgroup(func(s *sample, out *emitter) {
		for i, device := range s.devices {
			out.addKnown(s.labels, s.IO[i].Requests[operation], device.name)
		}
	})
	return both(ofCgroups, func(r *reading, out *emitter) {
		for i := range r.disks {
			d := &r.disks[i]
			// One device can have two names, such as /dev/dm-0 and /dev/mapper/root.
			hasNumber := slices.ContainsFunc(r.root().IO, func(io cgroupfs.DeviceIO) bool { return io.Device == d.number })
			if !hasNumber && !slices.ContainsFunc(r.root().devices, func(device *device) bool { return device.name == d.device }) {
				out.add(r.root().labels, float64(ofDisk(&d.IOStats)), d.device)
			}
		}
	})
}

var blkioUsage = eachCgroup(func(s *sample, out *emitter) {
	for i, device := range s.devices {
		for operation, bytes := range s.IO[i].Bytes {
			out.addKnown(s.labels, bytes, device.name, device.major, device.minor, cgroupfs.Operation(operation).String())
		}
	}
})

func eachDisk(perUnit float64, get func(*blockdevice.IOStats) uint64) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.disks {
			out.add(r.root().labels, float64(get(&r.disks[i].IOStats))/perUnit, r.disks[i].device)
		}
	}
}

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
