package collector

import (
	"cmp"
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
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

// want is for a group's reader, when it is made.
func (f *filesystems) want(more disk.Wants) {
	w := cmp.Or(f.wants, &disk.Wants{})
	f.wants = &disk.Wants{
		HostUsage:  w.HostUsage || more.HostUsage,
		Containers: w.Containers || more.Containers,
		Stopped:    w.Stopped || more.Stopped,
		Stores:     w.Stores || more.Stores,
		BindMounts: append(w.BindMounts, more.BindMounts...),
	}
}

func (f *filesystems) start(paths host.Paths, recorder *faults.Recorder) {
	if f.wants != nil {
		f.monitor = disk.NewMonitor(paths, *f.wants, recorder)
	}
}

func (f *filesystems) stop() {
	if f.monitor != nil {
		f.monitor.Close()
	}
}

// refresh has the file systems asked in the background.
func (f *filesystems) refresh(snapshot *node.Snapshot) {
	if f.monitor != nil {
		f.answered = f.monitor.Refresh(snapshot)
	}
}

// await returns the answers for this reading. Its first call waits, and gives the containers their space.
func (f *filesystems) await(r *reading) *disk.Snapshot {
	if f.answered == nil {
		return cmp.Or(f.snapshot, noFilesystems)
	}
	timeout := filesystemTimeout
	if f.snapshot == nil {
		timeout = firstFilesystemTimeout
	}
	select {
	case <-f.answered:
	case <-time.After(timeout):
	}
	f.answered = nil
	f.snapshot = f.monitor.Snapshot()
	r.incomplete = r.incomplete || f.snapshot.IsIncomplete
	for i := range r.containers {
		if c := &r.containers[i]; !c.IsRemoved() {
			c.space.Set(f.snapshot.Containers[c.Key()])
		}
	}
	return f.snapshot
}

var noFilesystems = new(disk.Snapshot)
