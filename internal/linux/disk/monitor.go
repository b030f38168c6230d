// Package disk knows how full the host's file systems are, and those that containers
// write to. Any call into a file system may hang, so all are made off the scrape path.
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

// Snapshot is what a round of the [Monitor] found.
type Snapshot struct {
	// Real lists the host's real file systems, each once, sorted by device.
	Real       []*Filesystem
	Containers map[inventory.Key]*Storage
	// Hung tells that some file system does not answer.
	Hung bool
}

// identity tells file systems apart. The kernel gives a number to another once it is free.
type identity struct {
	major, minor int
	kind, source string
}

// Wants says which file systems to ask. The host's real ones are listed in any case.
type Wants struct{ HostUsage, Layers, Volumes bool }

// Monitor asks each file system once a round. It is safe for concurrent use.
type Monitor struct {
	paths    linux.Paths
	faults   *faults.Recorder
	wants    Wants
	snapshot atomic.Pointer[Snapshot]

	measurer *linux.Worker
	walker   walker // The measurer's own.

	mu    sync.Mutex
	round chan struct{} // Closed at the end of the round that is under way.

	// The rest belongs to the round that is under way.
	buffer      kernelfile.Buffer
	hostTable   kernelfile.FD
	hostMounts  mounts
	filesystems map[identity]*Filesystem
	view        *inventory.View // What the snapshot is complete for.
	hung        bool
}

// NewMonitor returns a monitor that has found nothing yet. Procfs must be the host's.
func NewMonitor(paths linux.Paths, wants Wants, recorder *faults.Recorder) *Monitor {
	m := &Monitor{
		paths: paths, faults: recorder, wants: wants, measurer: linux.NewWorker(),
		hostTable: kernelfile.Closed, filesystems: map[identity]*Filesystem{},
	}
	m.snapshot.Store(&Snapshot{})
	return m
}

// Close stops the measuring of layers, and waits for the round that is under way. No Refresh may follow.
func (m *Monitor) Close() {
	m.measurer.Stop()
	m.mu.Lock()
	round := m.round
	m.mu.Unlock()
	if round != nil {
		<-round
	}
	m.hostTable.Close()
}

// Snapshot returns what the last round found.
func (m *Monitor) Snapshot() *Snapshot { return m.snapshot.Load() }

// Refresh starts a round, unless one is under way, and returns a channel that its end closes.
func (m *Monitor) Refresh(view *inventory.View) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.round == nil {
		m.round = make(chan struct{})
		go func() {
			m.refresh(view)
			m.mu.Lock()
			defer m.mu.Unlock()
			close(m.round)
			m.round = nil
		}()
	}
	return m.round
}

func (m *Monitor) refresh(view *inventory.View) {
	m.hung = false
	next := *m.Snapshot()
	mountsChanged, err := m.reloadHostMounts()
	m.report(err)
	if mountsChanged || view != m.view {
		next = m.survey(view)
	}
	for _, f := range m.filesystems {
		if len(f.paths) > 0 {
			m.report(f.refresh())
		}
	}
	next.Hung = m.hung
	m.snapshot.Store(&next)
}

// survey finds the file systems that are of interest, and the paths that lead to each.
func (m *Monitor) survey(view *inventory.View) Snapshot {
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
			s = m.findStorageAnew(c, s)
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

// findStorageAnew keeps the layer of an earlier look at the same run, with its measured size.
func (m *Monitor) findStorageAnew(c *inventory.Container, earlier *Storage) *Storage {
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
	id := identity{major: mount.Major, minor: mount.Minor, kind: mount.FSType}
	if mount.Major == 0 {
		id.source = mount.Source
	}
	f := m.filesystems[id]
	if f == nil {
		f = &Filesystem{Device: m.deviceOf(mount), Major: uint32(mount.Major), Minor: uint32(mount.Minor), kind: mount.FSType}
		m.filesystems[id] = f
	}
	return f
}

// report records a failure. That a process or a mount has just gone is none.
func (m *Monitor) report(err error) {
	switch {
	case err == nil, kernelfile.IsGone(err), errors.Is(err, fs.ErrNotExist), errors.Is(err, errExiting):
	case errors.Is(err, errHung):
		m.hung = true
		m.faults.Record(faults.HungMount, "A file system hangs; its figures are left out until it answers", err)
	default:
		m.faults.Record(faults.OfRead(err),
			"Cannot ask a file system how full it is; that takes the host's root with its mounts, or CAP_SYS_PTRACE", err)
	}
}
