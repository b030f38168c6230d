package collector

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"container_exporter/cgroupfs"
	"container_exporter/internal/background"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// A new cgroup is held back for its runtime to name it: served before that, it would leave a
// second set of series, without a name, in Prometheus. It waits for nameTimeout, and then until
// the runtimes have been asked, but no longer than slowNameTimeout.
const (
	nameTimeout     = 5 * time.Second
	slowNameTimeout = 2 * time.Minute
)

// cgroupState is what the scanner remembers of a cgroup, for as long as that lives.
type cgroupState struct {
	*cgroupfs.Cgroup
	path       string
	found      time.Time
	lastWalked time.Time
	// wanted is true if it is served even if it is no container.
	wanted bool

	// container and pod are the last that any view gave, so that a name is never lost.
	container *node.Container
	pod       node.Pod
	namedBy   *node.View
	// looksOwned is true if its path is like a container's or a pod's.
	looksOwned bool
	// enclosing is the nearest container above it in this reading, and below lists the cgroups of
	// which it is that.
	enclosing *cgroupState
	below     []*cgroupState
	// asked is true once the runtimes were asked for its name, and released once it is no longer held back.
	asked, released bool

	process   *host.Process
	openFiles background.Measurement[host.OpenFiles]
	scheduled procfs.ProcSchedstat
}

func (s *scanner) readCgroups(r *reading) {
	cgroups, err := s.tree.Walk()
	s.recordError(r, err)
	r.cgroups = len(cgroups)
	r.samples = slices.Grow(r.samples, len(cgroups))
	for _, cgroup := range cgroups {
		if n := s.stateOf(cgroup, r); s.isServed(n, r) {
			r.addSample(n)
		}
	}
	if len(s.cgroups) > len(cgroups) {
		maps.DeleteFunc(s.cgroups, func(_ *cgroupfs.Cgroup, n *cgroupState) bool { return !n.lastWalked.Equal(r.time) })
	}

	s.readFiles(r.samples, r.parts)
	r.samples = keepIf(r.samples, func(sample *sample) bool { return s.complete(r, sample) })
}

func (s *scanner) stateOf(cgroup *cgroupfs.Cgroup, r *reading) *cgroupState {
	n := s.cgroups[cgroup]
	if n == nil {
		n = &cgroupState{
			Cgroup: cgroup, path: cgroup.Path(), found: r.time, wanted: s.wants(cgroup.Path()),
			looksOwned: node.IsContainerOrPod(cgroup.Path()),
		}
		s.cgroups[cgroup] = n
	}
	n.lastWalked, n.enclosing, n.below = r.time, nil, n.below[:0]
	if parent := s.cgroups[cgroup.Parent()]; parent != nil {
		if n.enclosing = parent.enclosing; parent.container != nil {
			n.enclosing = parent
		}
	}
	if n.enclosing != nil {
		n.enclosing.below = append(n.enclosing.below, n)
	}
	n.name(r.view)
	return n
}

// readFiles shares a tree of thousands among the CPUs. Few of its files can be held open,
// and opening them is then most of a scrape.
func (s *scanner) readFiles(samples []sample, parts cgroupfs.Parts) {
	const minShare = 1000
	shares := min(max(len(samples)/minShare, 1), runtime.GOMAXPROCS(0))
	for len(s.fileReaders) < shares {
		s.fileReaders = append(s.fileReaders, s.tree.NewReader())
	}
	readShare := func(share int) {
		for i := share * len(samples) / shares; i < (share+1)*len(samples)/shares; i++ {
			sample := &samples[i]
			sample.err = catch(sample.cgroup.path, func() error {
				return s.fileReaders[share].Read(sample.cgroup.Cgroup, parts, &sample.Stats)
			})
		}
	}
	var others sync.WaitGroup
	for share := 1; share < shares; share++ {
		others.Go(func() { readShare(share) })
	}
	readShare(0)
	others.Wait()
}

// complete adds what a cgroup's files do not say, and tells whether to serve the sample.
func (s *scanner) complete(r *reading, sample *sample) bool {
	if errors.Is(sample.err, cgroupfs.ErrGone) {
		return false
	}
	s.recordError(r, sample.err)
	n := sample.cgroup
	return !errors.Is(sample.err, errPanic) && s.runStep(r, n.path, func() {
		sample.labels = s.labeler.labels(subject{container: n.container, cgroup: n.path, pod: n.pod})
		sample.setTimes(n.Born(), s.machine.identity.Booted)
		if n.path == "/" {
			s.machine.completeRoot(&sample.Memory, r.parts)
		}
	})
}

// mainProcess returns that of a container or of the host, or nil.
func (s *scanner) mainProcess(n *cgroupState) *host.Process {
	switch c := n.container; {
	case n.path == "/":
		n.process = s.initProcess
	case c == nil || c.PID == 0 || s.initProcess == nil:
		n.process = nil
	case n.process == nil || n.process.PID != c.PID:
		n.process = s.proc.Member(c.PID, n.path)
	}
	return n.process
}

// wants tells whether a cgroup is served even if it is no container.
func (s *scanner) wants(path string) bool {
	switch {
	case path == "/":
		return !s.config.OmitRoot
	case strings.HasSuffix(path, ".mount"): // systemd makes one for each mount, and nothing runs in them.
		return false
	case slices.ContainsFunc(s.config.Prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }):
		return true
	}
	return !s.config.ContainersOnly && (s.config.Mode.Serves == nil || s.config.Mode.Serves(path))
}

func (n *cgroupState) name(view *node.View) {
	if n.namedBy == view {
		return
	}
	n.namedBy = view
	if c := view.ByCgroup(n.path); c != nil {
		n.container = c
	} else if pod, ok := view.PodByCgroup(n.path); ok {
		n.pod = pod
	}
}

func (s *scanner) isServed(n *cgroupState, r *reading) bool {
	switch c := n.container; {
	case c == nil:
		return n.wanted && (n.pod.Name != "" || n.enclosing != nil || !s.isHeldBack(n, r))
	case c.State == node.Running:
		return true
	case n.hasEnded():
		return false
	}
	return !s.isHeldBack(n, r) // It is starting, and its labels may be about to change.
}

// hasEnded is true for the cgroup of an ended container, which a runtime may leave for as long as it likes.
func (n *cgroupState) hasEnded() bool {
	return n.container.Exit != nil && !n.Born().After(n.container.Exit.At)
}

func (s *scanner) isHeldBack(n *cgroupState, r *reading) bool {
	if !n.released {
		since := n.Born()
		if n.found.Before(since) {
			since = n.found
		}
		isDue := r.time.Sub(since) < nameTimeout || r.time.Sub(n.found) < slowNameTimeout && !s.config.Inventory.AskedSince(since, n.path)
		n.released = !isDue || n.container == nil && !r.view.Expects(n.path)
	}
	return !n.released
}

func (s *sample) setTimes(created, booted time.Time) {
	if created.Before(booted) { // The clock was not yet set.
		created = booted
	}
	s.created, s.started = created, created
	if s.container != nil && !s.container.CreatedAt.IsZero() {
		s.created = s.container.CreatedAt
	}
	if s.container != nil && !s.container.StartedAt.IsZero() {
		s.started = s.container.StartedAt
	}
}
