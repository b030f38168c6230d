package collector

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/host"
)

// DiskIO is the group of block I/O.
const DiskIO Group = "diskIO"

var diskIOGroup = group{name: DiskIO, onByDefault: true, newReader: newDiskIOReader, families: []family{
	counter("container_fs_reads_bytes_total", "Bytes read from the device.",
		cgroupfs.IOBytes, transferred(cgroupfs.Read), "device"),
	counter("container_fs_writes_bytes_total", "Bytes written to the device.",
		cgroupfs.IOBytes, transferred(cgroupfs.Write), "device"),
	counter("container_fs_reads_total", "Reads from the device.",
		cgroupfs.IORequests, requests(cgroupfs.Read, func(d *blockdevice.IOStats) uint64 { return d.ReadIOs }), "device").with(diskstats),
	counter("container_fs_writes_total", "Writes to the device.",
		cgroupfs.IORequests, requests(cgroupfs.Write, func(d *blockdevice.IOStats) uint64 { return d.WriteIOs }), "device").with(diskstats),
	counter("container_blkio_device_usage_total", "Bytes transferred, by device and operation.",
		cgroupfs.IOBytes, blkioUsage, "device", "major", "minor", "operation"),
	counter("container_fs_io_cost_usage_seconds_total", "Device time that io.cost has charged, where that is on.",
		cgroupfs.IOCosts, ioCost(func(c *cgroupfs.IOCost) value { return c.Usage }), "device"),
	counter("container_fs_io_cost_wait_seconds_total", "Time waited for io.cost's budget. It needs blk_cgroup.blkcg_debug_stats.",
		cgroupfs.IOCosts, ioCost(func(c *cgroupfs.IOCost) value { return c.Wait }), "device"),
	counter("container_fs_io_cost_indebt_seconds_total", "Time spent over io.cost's budget. It needs blk_cgroup.blkcg_debug_stats.",
		cgroupfs.IOCosts, ioCost(func(c *cgroupfs.IOCost) value { return c.InDebt }), "device"),
	counter("container_fs_io_cost_indelay_seconds_total", "Time in which io.cost delayed its threads. It needs blk_cgroup.blkcg_debug_stats.",
		cgroupfs.IOCosts, ioCost(func(c *cgroupfs.IOCost) value { return c.InDelay }), "device"),

	counter("container_fs_sector_reads_total", "Sectors read from the device. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.ReadSectors }), "device").with(diskstats),
	counter("container_fs_sector_writes_total", "Sectors written to the device. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.WriteSectors }), "device").with(diskstats),
	counter("container_fs_reads_merged_total", "Reads that were joined to a neighbour. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.ReadMerges }), "device").with(diskstats),
	counter("container_fs_writes_merged_total", "Writes that were joined to a neighbour. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.WriteMerges }), "device").with(diskstats),
	counter("container_fs_read_seconds_total", "Time that all reads took together. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.ReadTicks }), "device").with(diskstats),
	counter("container_fs_write_seconds_total", "Time that all writes took together. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.WriteTicks }), "device").with(diskstats),
	counter("container_fs_io_time_seconds_total", "Time in which the device was busy. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.IOsTotalTicks }), "device").with(diskstats),
	counter("container_fs_io_time_weighted_seconds_total", "Busy time of the device, times the requests then in progress. Only on the root.",
		noFiles, eachDisk(milliseconds, func(d *blockdevice.IOStats) uint64 { return d.WeightedIOTicks }), "device").with(diskstats),
	gauge("container_fs_io_current", "Requests to the device that are in progress. Only on the root.",
		noFiles, eachDisk(1, func(d *blockdevice.IOStats) uint64 { return d.IOsInProgress }), "device").with(diskstats),
}}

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
			// A mount can name a device by a link.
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

func ioCost(get func(*cgroupfs.IOCost) value) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) {
		for i, device := range s.devices {
			if n, ok := get(&s.IO[i].Cost).Get(); ok {
				out.add(s.labels, seconds(n), device.name)
			}
		}
	})
}

func eachDisk(perUnit float64, get func(*blockdevice.IOStats) uint64) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.disks {
			out.add(r.root().labels, float64(get(&r.disks[i].IOStats))/perUnit, r.disks[i].device)
		}
	}
}

// deviceNameTTL is how long a device's name is cached. Its number may go to another device.
const deviceNameTTL = time.Minute

type diskIOReader struct {
	paths        host.Paths
	filesystems  *filesystems
	inputs       inputs
	devices      map[cgroupfs.Device]*device
	devicesSince time.Time
	// carried is nil on cgroup v2, where the kernel keeps a removed cgroup's counts in its parent.
	carried memo[carriedIO]
}

func newDiskIOReader(s setup) reader {
	if s.inputs&diskstats != 0 {
		s.filesystems.want(disk.Wants{})
	}
	d := &diskIOReader{paths: s.paths, filesystems: s.filesystems, inputs: s.inputs, devices: map[cgroupfs.Device]*device{}}
	if s.config.Cgroups.Layout() != cgroupfs.V2 {
		d.carried = memo[carriedIO]{}
	}
	return d
}

func (d *diskIOReader) read(r *reading) {
	if r.time.Sub(d.devicesSince) > deviceNameTTL {
		clear(d.devices)
		d.devicesSince = r.time
	}
	d.carried.forgetGone()
	for i := range r.samples {
		s := &r.samples[i]
		if d.carried != nil && len(s.IO) > 0 {
			if d.carried[s.cgroup] == nil {
				d.carried[s.cgroup] = &carriedIO{}
			}
			d.carried[s.cgroup].addTo(s.IO)
		}
		for j := range s.IO {
			s.devices = append(s.devices, d.device(s.IO[j].Device))
		}
	}
	filesystems := d.filesystems.await(r).Real
	if d.inputs&diskstats != 0 && r.root() != nil && len(filesystems) > 0 {
		r.fail(d.readDiskstats(r, filesystems))
	}
}

func (d *diskIOReader) device(number cgroupfs.Device) *device {
	if d.devices[number] == nil {
		d.devices[number] = &device{
			name:  d.paths.DeviceName(number.Major, number.Minor),
			major: strconv.FormatUint(uint64(number.Major), 10), minor: strconv.FormatUint(uint64(number.Minor), 10),
		}
	}
	return d.devices[number]
}

func (d *diskIOReader) readDiskstats(r *reading, filesystems []*disk.Filesystem) error {
	kernel, err := blockdevice.NewFS(d.paths.Procfs, d.paths.Sysfs)
	if err != nil {
		return err
	}
	all, err := kernel.ProcDiskstats()
	for _, f := range filesystems {
		for _, stats := range all {
			// The name serves for btrfs, whose mounts have no device's number.
			if stats.MajorNumber == f.Major && stats.MinorNumber == f.Minor || "/dev/"+stats.DeviceName == f.Device {
				r.disks = append(r.disks, diskStats{IOStats: stats.IOStats, device: f.Device, number: cgroupfs.Device{Major: stats.MajorNumber, Minor: stats.MinorNumber}})
				break
			}
		}
	}
	return err
}
