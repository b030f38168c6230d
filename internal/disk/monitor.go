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
	"time"

	"github.com/moby/sys/mountinfo"

	"container_exporter/internal/background"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
	"container_exporter/internal/node"
)

// Snapshot is the result of one refresh of the [Monitor].
type Snapshot struct {
	// Real lists the host's real file systems, each once, sorted by device.
	Real       []*Filesystem
	Containers map[node.Key]*Storage
	// IsIncomplete is true if a file system does not respond, or the host's mounts cannot be read.
	IsIncomplete bool

	inventory *inventory
}

// identity identifies a file system. The device number is not enough, as the kernel reuses it.
type identity struct {
	major, minor   int
	fsType, source string
	// quotaOf is our path to a directory with a project quota.
	quotaOf string
}

// Wants selects the file systems to measure. The host's real ones are always listed.
type Wants struct {
	HostUsage, Containers bool
	// Stopped adds the containers that do not run.
	Stopped bool
	// Stores has the runtimes' stores listed.
	Stores bool
	// BindMounts lists the directories, or patterns of them, in which bind mounts are measured like volumes.
	BindMounts []string
}

// Monitor calls statfs on each file system once per refresh. It is safe for concurrent use.
type Monitor struct {
	paths    host.Paths
	faults   *faults.Recorder
	wants    Wants
	snapshot atomic.Pointer[Snapshot]

	walks     *background.Scheduler
	newLister func(node.Store) lister
	// Only surveys use these two. accountedAt has when each runtime's stores were first in an account.
	firstSurveyAt time.Time
	accountedAt   map[node.Runtime]time.Time

	mu          sync.Mutex
	refreshDone chan struct{} // Closed when the running refresh ends. Nil if none is running.

	// Only the running refresh uses the fields below.
	hostTable   kernelfile.FD
	hostMounts  mounts
	filesystems map[identity]*Filesystem
	contents    map[tree]*content
	stores      []*followedStore
	view        *node.Snapshot // The state of the node that the snapshot covers. Nil if it is incomplete.
	hung        bool
}

// NewMonitor returns a monitor with an empty snapshot. Procfs must be the host's.
func NewMonitor(paths host.Paths, wants Wants, recorder *faults.Recorder) *Monitor {
	m := &Monitor{
		paths: paths, faults: recorder, wants: wants, contents: map[tree]*content{},
		hostTable: kernelfile.Closed, filesystems: map[identity]*Filesystem{},
		accountedAt: map[node.Runtime]time.Time{},
		newLister:   func(s node.Store) lister { return store.NewLister(s, paths) },
	}
	m.walks = background.NewDiskScheduler(func(err error) {
		recorder.Record(faults.OfRead(err), "Directories are measured at the usual I/O priority; allow the system call ioprio_set", err)
	})
	m.snapshot.Store(&Snapshot{})
	return m
}

// Close stops all walks and waits for a running refresh. Refresh must not be called afterwards.
func (m *Monitor) Close() {
	m.walks.Stop()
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
func (m *Monitor) Refresh(view *node.Snapshot) <-chan struct{} {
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

func (m *Monitor) refresh(view *node.Snapshot) {
	m.hung = false
	next := *m.Snapshot()
	mountsChanged, err := m.reloadHostMounts()
	m.report(err)
	storesChanged := m.wants.Stores && m.followStores(view)
	if mountsChanged || storesChanged || view != m.view {
		next = m.discover(view)
	}
	for _, f := range m.filesystems {
		if len(f.paths) > 0 {
			m.report(f.refresh())
		}
	}
	next.IsIncomplete = m.hung || err != nil && !errors.Is(err, fs.ErrNotExist)
	m.snapshot.Store(&next)
}

// discover finds the file systems to measure, and the paths that lead to each.
func (m *Monitor) discover(view *node.Snapshot) Snapshot {
	for _, f := range m.filesystems {
		f.paths = nil
	}
	next := Snapshot{Containers: map[node.Key]*Storage{}}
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
	if m.wants.Containers {
		m.discoverContainers(view, next.Containers)
	}
	m.noteEndedRuns(view)
	if m.wants.Stores {
		next.inventory = m.takeInventory(next.Containers)
	}
	used := make(map[*content]bool, len(m.contents))
	use := func(d *Directory) {
		used[d.content] = true
		d.Filesystem.addPaths(d.paths)
	}
	for _, s := range next.Containers {
		for _, d := range s.directories() {
			use(d)
		}
	}
	for _, s := range m.stores {
		for d := range s.directories {
			use(d)
		}
	}
	maps.DeleteFunc(m.contents, func(_ tree, c *content) bool {
		c.unused.Store(!used[c])
		return !used[c]
	})
	maps.DeleteFunc(m.filesystems, func(_ identity, f *Filesystem) bool { return len(f.paths) == 0 && !f.stuck.Load() })
	return next
}

// discoverContainers takes the running containers, and each stopped one that stands for its service.
func (m *Monitor) discoverContainers(view *node.Snapshot, found map[node.Key]*Storage) {
	// Thousands of stopped containers must not delay the values of the running ones.
	const maxNewlyStopped = 200
	known := m.Snapshot().Containers
	newlyStopped := 0
	isCurrent := map[*node.Container]bool{}
	for _, c := range view.Current() {
		isCurrent[c] = true
	}
	for _, c := range view.Containers() {
		s := known[c.Key()]
		of := subjectOf(c)
		if of.pid == 0 && (!isCurrent[c] || !m.wants.Stopped) {
			continue
		}
		// What the API server has said stays true while it is down.
		if s != nil && s.of.hasPod {
			of.hasPod = true
		}
		if s == nil || s.of != of || !s.complete {
			if of.pid == 0 {
				newlyStopped++
			}
			if of.pid == 0 && newlyStopped > maxNewlyStopped {
				m.view = nil
				continue
			}
			s = m.findStorage(c)
		}
		found[c.Key()] = s
		if !s.complete {
			m.view = nil
		}
	}
}

func (f *Filesystem) addPaths(paths []string) {
	const maxPaths = 32
	for _, path := range paths {
		// One is enough if it works. The limit keeps this quick for thousands of volumes.
		if len(f.paths) < maxPaths && !slices.Contains(f.paths, path) {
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
		f = &Filesystem{Device: m.deviceOf(mount), Major: uint32(mount.Major), Minor: uint32(mount.Minor), fsType: mount.FSType, stuck: new(atomic.Bool)}
		m.filesystems[id] = f
	}
	return f
}

// quota returns the project quota of a directory, given our path to it.
func (m *Monitor) quota(mount *mountinfo.Info, dir string) *Filesystem {
	id := identity{major: mount.Major, minor: mount.Minor, quotaOf: dir}
	if m.filesystems[id] == nil {
		disk := m.filesystem(mount)
		m.filesystems[id] = &Filesystem{Device: disk.Device, Major: disk.Major, Minor: disk.Minor, IsQuota: true, fsType: disk.fsType, stuck: disk.stuck}
	}
	return m.filesystems[id]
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
