package collector

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/procs"
	"container_exporter/internal/slow"
	"container_exporter/inventory"
)

// nameWait is how long a new cgroup is held back for its runtime to name it. Served
// before that, it would leave a nameless twin in Prometheus.
const nameWait = 5 * time.Second

// node is what the scanner remembers of a cgroup, for as long as that lives.
type node struct {
	cgroup     *cgroupfs.Cgroup
	path       string
	found      time.Time
	lastWalked time.Time
	// wanted tells that it is served even if it is no container.
	wanted bool

	// container and pod are the last that any view gave, so that a name is never lost.
	container *inventory.Container
	pod       inventory.Pod
	namedBy   *inventory.View

	// hasKills tells that the last reading found OOM kills in it or below it.
	hasKills bool
	// reckoned is when a scrape last had its kills matched against those of its children.
	reckoned time.Time

	process   *procs.Process
	openFiles slow.Figure[procs.OpenFiles]
}

func (s *scanner) readCgroups(r *reading) {
	cgroups, err := s.tree.Walk()
	recordLoss(r, s.faults, err)
	r.cgroups = len(cgroups)
	r.samples = slices.Grow(r.samples, len(cgroups))
	for _, cgroup := range cgroups {
		if n := s.nodeOf(cgroup, r); n.isServed(r) {
			r.addSample(n)
		}
	}
	if len(s.nodes) > len(cgroups) {
		maps.DeleteFunc(s.nodes, func(_ *cgroupfs.Cgroup, n *node) bool { return !n.lastWalked.Equal(r.time) })
	}

	s.readFiles(r.samples)
	kept := 0
	for i := range r.samples {
		if s.complete(r, &r.samples[i]) {
			r.samples[kept], r.samples[i] = r.samples[i], r.samples[kept] // Each keeps its slices' space.
			kept++
		}
	}
	r.samples = r.samples[:kept]
}

func (s *scanner) nodeOf(cgroup *cgroupfs.Cgroup, r *reading) *node {
	n := s.nodes[cgroup]
	if n == nil {
		n = &node{cgroup: cgroup, path: cgroup.Path(), found: r.time, wanted: s.wants(cgroup.Path())}
		s.nodes[cgroup] = n
	}
	n.lastWalked = r.time
	n.name(r.view)
	return n
}

// readFiles shares a tree of thousands among the CPUs. Few of its files can be held open,
// and opening them is then most of a scrape.
func (s *scanner) readFiles(samples []sample) {
	const leastShare = 1000
	shares := min(max(len(samples)/leastShare, 1), runtime.GOMAXPROCS(0))
	for len(s.readers) < shares {
		s.readers = append(s.readers, s.tree.NewReader())
	}
	readShare := func(share int) {
		for i := share * len(samples) / shares; i < (share+1)*len(samples)/shares; i++ {
			sample := &samples[i]
			sample.err = catch(sample.node.path, func() error {
				return s.readers[share].Read(sample.node.cgroup, s.parts, &sample.Stats)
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
	recordLoss(r, s.faults, sample.err)
	n := sample.node
	return !errors.Is(sample.err, errPanic) && survive(r, s.faults, n.path, func() {
		sample.labels = s.labeler.labels(subject{container: n.container, cgroup: n.path, pod: n.pod})
		sample.setTimes(n.cgroup.Born(), s.machine.identity.Booted)
		if n.path == "/" {
			s.machine.completeRoot(&sample.Memory, s.parts)
		}
		s.countKills(r, sample)
		s.processes.read(r, sample)
	})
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

func (n *node) name(view *inventory.View) {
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

func (n *node) isServed(r *reading) bool {
	born := n.cgroup.Born()
	isNew := r.time.Sub(born) < nameWait && r.time.Sub(n.found) < nameWait
	switch c := n.container; {
	case c == nil:
		return n.wanted && (!isNew || n.pod.Name != "" || !r.view.Expects(n.path))
	case c.State == inventory.Running:
		return true
	case c.Exit != nil && !born.After(c.Exit.At):
		return false // A runtime may leave the cgroup of an ended container for as long as it likes.
	}
	return !isNew // It is starting, and its labels may be about to change.
}

func (s *sample) setTimes(born, booted time.Time) {
	if born.Before(booted) { // The clock was not yet set.
		born = booted
	}
	s.created, s.started = born, born
	if s.container != nil && !s.container.CreatedAt.IsZero() {
		s.created = s.container.CreatedAt
	}
	if s.container != nil && !s.container.StartedAt.IsZero() {
		s.started = s.container.StartedAt
	}
}

// countKills gives a container the count of its series, which may be more than its cgroup's.
func (s *scanner) countKills(r *reading, sample *sample) {
	kills, _ := sample.Memory.OOMKills.Get()
	sample.node.hasKills = kills > 0
	if sample.container == nil {
		return
	}
	sample.Memory.OOMKills = s.ledger.Observe(sample.container, sample.node.path, sample.Memory.OOMKills, r.time)
	// A parent that is not served was not read, and may have kills too.
	if parent := s.nodes[sample.node.cgroup.Parent()]; (parent.hasKills || !parent.wanted) && !parent.reckoned.Equal(r.time) {
		parent.reckoned = r.time
		s.ledger.Reckon(parent.path)
	}
}
