// Package disk reports the usage of the host's file systems, and of those that containers write to.
// Any call into a file system may hang, so all are made off the scrape path.
package disk

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/moby/sys/mountinfo"

	"container_exporter/internal/faults"
	"container_exporter/internal/linux"
	"container_exporter/internal/linux/kernelfile"
	"container_exporter/inventory"
)

// Snapshot is the result of one refresh of the [Monitor].
type Snapshot struct {
	// Real lists the host's real file systems, each once, sorted by device.
	Real       []*Filesystem
	Containers map[inventory.Key]*Storage
	// Hung is true if a file system does not respond.
	Hung bool
}

// identity identifies a file system. The device number is not enough, as the kernel reuses it.
type identity struct {
	major, minor   int
	fsType, source string
}

// Wants selects the file systems to measure. The host's real ones are always listed.
type Wants struct{ HostUsage, Layers, Volumes bool }

// Monitor calls statfs on each file system once per refresh. It is safe for concurrent use.
type Monitor struct {
	paths    linux.Paths
	faults   *faults.Recorder
	wants    Wants
	snapshot atomic.Pointer[Snapshot]

	measurer *linux.Worker
	walker   walker // Used only by measurer.

	mu          sync.Mutex
	refreshDone chan struct{} // Closed when the running refresh ends. Nil if none is running.

	// Only the running refresh uses the fields below.
	buffer      kernelfile.Buffer
	hostTable   kernelfile.FD
	hostMounts  mounts
	filesystems map[identity]*Filesystem
	view        *inventory.View // The view that the snapshot covers. Nil if it is incomplete.
	hung        bool
}

// NewMonitor returns a monitor with an empty snapshot. Procfs must be the host's.
func NewMonitor(paths linux.Paths, wants Wants, recorder *faults.Recorder) *Monitor {
	m := &Monitor{
		paths: paths, faults: recorder, wants: wants, measurer: linux.NewWorker(),
		hostTable: kernelfile.Closed, filesystems: map[identity]*Filesystem{},
	}
	m.snapshot.Store(&Snapshot{})
	return m
}

// Close stops measuring layers and waits for a running refresh. Refresh must not be called afterwards.
func (m *Monitor) Close() {
	m.measurer.Stop()
	m.mu.Lock()
	refreshDone := m.refreshDone
	m.mu.Unlock()
	if refreshDone != nil {
		<-refreshDone
	}
	m.hostTable.Close()
}

// Snapshot returns the result of the last refresh.
func (m *Monitor) Snapshot() *Snapshot { return m.snapshot.Load() }

// Refresh starts a refresh, unless one is running, and returns a channel that is closed when it ends.
func (m *Monitor) Refresh(view *inventory.View) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refreshDone == nil {
		m.refreshDone = make(chan struct{})
		go func() {
			m.refresh(view)
			m.mu.Lock()
			defer m.mu.Unlock()
			close(m.refreshDone)
			m.refreshDone = nil
		}()
	}
	return m.refreshDone
}

func (m *Monitor) refresh(view *inventory.View) {
	m.hung = false
	next := *m.Snapshot()
	mountsChanged, err := m.reloadHostMounts()
	m.report(err)
	if mountsChanged || view != m.view {
		next = m.discover(view)
	}
	for _, f := range m.filesystems {
		if len(f.paths) > 0 {
			m.report(f.refresh())
		}
	}
	next.Hung = m.hung
	m.snapshot.Store(&next)
}

// discover finds the file systems to measure, and the paths that lead to each.
func (m *Monitor) discover(view *inventory.View) Snapshot {
	for _, f := range m.filesystems {
		f.paths = nil
	}
	next := Snapshot{Containers: map[inventory.Key]*Storage{}}
	for _, mount := range m.hostMounts {
		if isReal(mount) {
			f := m.filesystem(mount)
			next.Real = append(next.Real, f)
			if m.wants.HostUsage {
				f.paths = append(f.paths, filepath.Join(m.paths.Rootfs, mount.Mountpoint))
			}
		}
	}
	slices.SortStableFunc(next.Real, func(a, b *Filesystem) int { return strings.Compare(a.Device, b.Device) })
	next.Real = slices.Clone(slices.CompactFunc(next.Real, func(a, b *Filesystem) bool { return a.Device == b.Device }))

	m.view = view
	known := m.Snapshot().Containers
	for _, c := range view.Containers() {
		if !m.wants.Layers || c.State != inventory.Running || c.PID == 0 {
			continue
		}
		s := known[c.Key()]
		if s == nil || s.pid != c.PID || !s.complete {
			s = m.updateStorage(c, s)
		}
		if !s.complete {
			m.view = nil
		}
		next.Containers[c.Key()] = s
		if s.Layer != nil {
			s.Layer.Filesystem.addPaths(s.Layer.paths)
		}
		for _, volume := range s.Volumes {
			volume.Filesystem.addPaths(volume.paths)
		}
	}
	maps.DeleteFunc(m.filesystems, func(_ identity, f *Filesystem) bool { return len(f.paths) == 0 && !f.stuck.Load() })
	return next
}

// updateStorage is like findStorage, but keeps the earlier layer and its size if the PID is unchanged.
func (m *Monitor) updateStorage(c *inventory.Container, earlier *Storage) *Storage {
	s := m.findStorage(c)
	if earlier != nil && earlier.pid == c.PID && earlier.Layer != nil {
		s.Layer = earlier.Layer
	}
	return s
}

func (f *Filesystem) addPaths(paths []string) {
	for _, path := range paths {
		if !slices.Contains(f.paths, path) {
			f.paths = append(f.paths, path)
		}
	}
}

func (m *Monitor) filesystem(mount *mountinfo.Info) *Filesystem {
	id := identity{major: mount.Major, minor: mount.Minor, fsType: mount.FSType}
	if mount.Major == 0 {
		id.source = mount.Source
	}
	f := m.filesystems[id]
	if f == nil {
		f = &Filesystem{Device: m.deviceOf(mount), Major: uint32(mount.Major), Minor: uint32(mount.Minor), fsType: mount.FSType}
		m.filesystems[id] = f
	}
	return f
}

// report records a failure. A process or mount that has just disappeared is not one.
func (m *Monitor) report(err error) {
	switch {
	case err == nil, kernelfile.IsGone(err), errors.Is(err, fs.ErrNotExist), errors.Is(err, errExiting):
	case errors.Is(err, errHung):
		m.hung = true
		m.faults.Record(faults.HungMount, "A file system hangs; its values are left out until it answers", err)
	default:
		m.faults.Record(faults.OfRead(err),
			"Cannot ask a file system how full it is; that takes the host's root with its mounts, or CAP_SYS_PTRACE", err)
	}
}
