package collector

import (
	"cmp"
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

const (
	// filesystemTimeout is how long a scrape waits for the file systems, after it has read the
	// cgroups. Then it serves their answers of the last scrape.
	filesystemTimeout = 20 * time.Millisecond
	// firstFilesystemTimeout is for the first scrape, which has no earlier answers.
	firstFilesystemTimeout = 250 * time.Millisecond
)

// filesystems is the one [disk.Monitor] that several groups share.
type filesystems struct {
	wants *disk.Wants // Nil if no group needs it.
	// monitor is nil then too, and where the host's mounts are not visible.
	monitor  *disk.Monitor
	answered <-chan struct{}
	snapshot *disk.Snapshot
}

func (f *filesystems) want(more disk.Wants) {
	w := cmp.Or(f.wants, &disk.Wants{})
	f.wants = &disk.Wants{
		HostUsage: w.HostUsage || more.HostUsage, Containers: w.Containers || more.Containers, Stopped: w.Stopped || more.Stopped,
		BindMounts: append(w.BindMounts, more.BindMounts...),
	}
}

// refresh has the file systems asked in the background.
func (f *filesystems) refresh(view *node.View) {
	if f.monitor != nil {
		f.answered = f.monitor.Refresh(view)
	}
}

// await returns the answers for this reading. Its first call waits, and gives the workloads their directories.
func (f *filesystems) await(r *reading) *disk.Snapshot {
	if f.answered != nil {
		timeout := filesystemTimeout
		if f.snapshot == nil {
			timeout = firstFilesystemTimeout
		}
		select {
		case <-f.answered:
		case <-time.After(timeout):
		}
		f.answered, f.snapshot = nil, f.monitor.Snapshot()
		r.incomplete = r.incomplete || f.snapshot.Hung
		for i := range r.workloads {
			r.workloads[i].setStorage(f.snapshot.Containers[r.workloads[i].Container.Key()])
		}
	}
	return cmp.Or(f.snapshot, noFilesystems)
}

var noFilesystems = new(disk.Snapshot)

func (w *workload) setStorage(storage *disk.Storage) {
	if storage == nil {
		return
	}
	w.layer, w.logs, w.isReadOnly = directoryOf(storage.Layer), directoryOf(storage.Logs), storage.ReadOnly
	for _, v := range storage.Volumes {
		w.volumes = append(w.volumes, volume{directoryOf(v.Directory), v.Mountpoint, v.Name})
	}
}

func directoryOf(d *disk.Directory) directory {
	if d == nil {
		return directory{}
	}
	return directory{Directory: d, filesystem: filesystemOf(d.Filesystem)}
}

func filesystemOf(f *disk.Filesystem) filesystem { return filesystem{f.Device, f.Usage()} }
