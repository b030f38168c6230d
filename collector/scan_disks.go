package collector

import (
	"strconv"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/inventory"
)

const (
	// diskGrace is how long a scrape waits for file systems that were asked at its start and
	// have not all answered at its end. After that it serves their answers of the last scrape.
	diskGrace = 20 * time.Millisecond
	// firstDiskGrace is for the first scrape, which has no earlier answers.
	firstDiskGrace = 250 * time.Millisecond
	// deviceNameLife is how long a device's name is kept. Its number may go to another device.
	deviceNameLife = time.Minute
)

// diskScanner reads the groups diskIO and disk, and the volumes for the group health.
type diskScanner struct {
	paths                host.Paths
	faults               *faults.Recorder
	wantsIO, wantsLayers bool
	monitor              *disk.Monitor // Nil if no group needs it, or the host's mounts are out of sight.
	snapshot             *disk.Snapshot
	grace                time.Duration
	devices              map[cgroupfs.Device]*device
	devicesSince         time.Time
}

func newDiskScanner(paths host.Paths, config Config, recorder *faults.Recorder) *diskScanner {
	d := &diskScanner{
		paths: paths, faults: recorder, wantsIO: config.has(DiskIO), wantsLayers: config.has(Disk),
		snapshot: &disk.Snapshot{}, grace: firstDiskGrace, devices: map[cgroupfs.Device]*device{},
	}
	if (d.wantsIO || d.wantsLayers || config.has(Health)) && paths.SeesHostProcesses() {
		d.monitor = disk.NewMonitor(paths, disk.Wants{
			HostUsage: d.wantsLayers && !config.OmitRoot, Layers: d.wantsLayers || config.has(Health), Volumes: config.has(Health),
		}, recorder)
	}
	return d
}

func (d *diskScanner) close() {
	if d.monitor != nil {
		d.monitor.Close()
	}
}

// ask has the file systems asked in the background, and returns a channel that closes when
// they have answered.
func (d *diskScanner) ask(r *reading) <-chan struct{} {
	if d.monitor == nil {
		return nil
	}
	return d.monitor.Refresh(r.view)
}

func (d *diskScanner) read(r *reading, answered <-chan struct{}) {
	if d.monitor != nil {
		select {
		case <-answered:
		case <-time.After(d.grace):
		}
		d.snapshot, d.grace = d.monitor.Snapshot(), diskGrace
		r.incomplete = r.incomplete || d.snapshot.Hung
	}
	if r.time.Sub(d.devicesSince) > deviceNameLife {
		clear(d.devices)
		d.devicesSince = r.time
	}
	for i := range r.samples {
		s := &r.samples[i]
		for j := range s.IO {
			s.devices = append(s.devices, d.device(s.IO[j].Device))
		}
		if storage := d.storageOf(s.container); d.wantsLayers && storage != nil && storage.Layer != nil {
			s.layer = filesystemOf(storage.Layer.Filesystem)
			s.layerSize = knownIf(d.monitor.LayerSize(storage.Layer, r.time))
		}
	}
	if r.root() != nil {
		d.readRoot(r)
	}
}

func (d *diskScanner) storageOf(c *inventory.Container) *disk.Storage {
	if c == nil || c.State != inventory.Running {
		return nil
	}
	return d.snapshot.Containers[c.Key()]
}

func filesystemOf(f *disk.Filesystem) filesystem { return filesystem{f.Device, f.Usage()} }

func (d *diskScanner) device(number cgroupfs.Device) *device {
	if d.devices[number] == nil {
		d.devices[number] = &device{
			name:  d.paths.DeviceName(number.Major, number.Minor),
			major: strconv.FormatUint(uint64(number.Major), 10), minor: strconv.FormatUint(uint64(number.Minor), 10),
		}
	}
	return d.devices[number]
}

func (d *diskScanner) readRoot(r *reading) {
	var all []blockdevice.Diskstats
	if d.wantsIO && len(d.snapshot.Real) > 0 {
		kernel, err := blockdevice.NewFS(d.paths.Procfs, d.paths.Sysfs)
		if err == nil {
			all, err = kernel.ProcDiskstats()
		}
		recordLoss(r, d.faults, err)
	}
	for _, f := range d.snapshot.Real {
		if found := filesystemOf(f); found.usage != nil {
			r.filesystems = append(r.filesystems, found)
		}
		for _, stats := range all {
			// The name serves for btrfs, whose mounts have no device's number.
			if stats.MajorNumber == f.Major && stats.MinorNumber == f.Minor || "/dev/"+stats.DeviceName == f.Device {
				r.disks = append(r.disks, diskStats{stats.IOStats, f.Device, cgroupfs.Device{Major: stats.MajorNumber, Minor: stats.MinorNumber}})
				break
			}
		}
	}
}
