package collector

import (
	"cmp"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// memo remembers something of each cgroup, for as long as that exists.
type memo[T any] map[*node.Cgroup]*T

// of returns a cgroup's value, which is zero at first.
func (m memo[T]) of(g *node.Cgroup) *T {
	if m[g] == nil {
		m[g] = new(T)
	}
	return m[g]
}

// forgetGone is to be called once for each reading.
func (m memo[T]) forgetGone() {
	maps.DeleteFunc(m, func(g *node.Cgroup, _ *T) bool { return g.Gone })
}

// cgroupReader picks the cgroups that are served, and reads their files.
type cgroupReader struct {
	config  Config
	tree    *cgroupfs.Tree
	labeler *labeler
	machine *machineReader

	// wanted says which are served even if they are no container.
	wanted      memo[bool]
	fileReaders []*cgroupfs.Reader
}

func newCgroupReader(config Config, tree *cgroupfs.Tree, labeler *labeler, machine *machineReader) *cgroupReader {
	return &cgroupReader{config: config, tree: tree, labeler: labeler, machine: machine, wanted: memo[bool]{}}
}

func (c *cgroupReader) read(r *reading) {
	c.wanted.forgetGone()
	r.cgroups = len(r.Cgroups)
	r.samples = slices.Grow(r.samples, len(r.Cgroups))
	for _, g := range r.Cgroups {
		switch {
		case g.Withheld:
		case c.config.omitsSandbox(g.Container):
			r.sandboxes = appendSample(r.sandboxes, g)
		case g.Container != nil, c.isWanted(g):
			r.samples = appendSample(r.samples, g)
		}
	}
	c.readFiles(r.samples, r.parts)
	r.samples = keepIf(r.samples, func(s *sample) bool { return c.complete(r, s) })
	r.sandboxes = keepIf(r.sandboxes, func(s *sample) bool {
		return r.runStep(s.cgroup.Path(), func() { s.labels = c.labeler.ofCgroup(s.cgroup) })
	})
}

func (c *cgroupReader) isWanted(g *node.Cgroup) bool {
	if c.config.omitsPod(g.Pod) && g.IsPodsOverhead() {
		return false
	}
	if c.wanted[g] == nil {
		c.wanted[g] = new(c.wants(g.Path()))
	}
	return *c.wanted[g]
}

func (c *cgroupReader) wants(path string) bool {
	switch {
	case path == "/":
		return !c.config.OmitRoot
	case strings.HasSuffix(path, ".mount"): // systemd makes one for each mount, and nothing runs in them.
		return false
	case slices.ContainsFunc(c.config.Prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }):
		return true
	}
	return !c.config.ContainersOnly && (c.config.Mode.Serves == nil || c.config.Mode.Serves(path))
}

// readFiles shares a tree of thousands among the CPUs. Few of its files can be held open,
// and opening them is then most of a scrape.
func (c *cgroupReader) readFiles(samples []sample, parts cgroupfs.Parts) {
	const minShare = 1000
	shares := min(max(len(samples)/minShare, 1), runtime.GOMAXPROCS(0))
	for len(c.fileReaders) < shares {
		c.fileReaders = append(c.fileReaders, c.tree.NewReader())
	}
	readShare := func(share int) {
		for i := share * len(samples) / shares; i < (share+1)*len(samples)/shares; i++ {
			s := &samples[i]
			s.err = catch(s.cgroup.Path(), func() error {
				return c.fileReaders[share].Read(s.cgroup.Cgroup, s.partsToRead(parts), &s.Stats)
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

// partsToRead leaves out the OOM kills of a run, which the node has just counted.
func (s *sample) partsToRead(parts cgroupfs.Parts) cgroupfs.Parts {
	if run := s.run(); run != nil && run.Kills.IsKnown() {
		return parts &^ cgroupfs.OOMKills
	}
	return parts
}

// complete adds what a cgroup's files do not say, and tells whether to serve the sample.
func (c *cgroupReader) complete(r *reading, s *sample) bool {
	if errors.Is(s.err, cgroupfs.ErrGone) {
		r.vanished = append(r.vanished, s.cgroup)
		return false
	}
	r.fail(s.err)
	if errors.Is(s.err, errPanic) {
		return false
	}
	g := s.cgroup
	return r.runStep(g.Path(), func() {
		s.labels = c.labeler.ofCgroup(g)
		s.isUnused = s.neverHadProcess()
		if s.isUnused {
			s.Stats = cgroupfs.Stats{}
		}
		s.setTimes(g.Born(), c.machine.identity.Booted)
		if g.Path() == "/" {
			c.machine.completeRoot(&s.Memory, r.parts)
		}
	})
}

// neverHadProcess is true of a container that runs elsewhere than in its cgroup, as in a pod under gVisor.
// It goes by what was read anyway. The zeros of a sandbox that has no process, as under CRI-O, are true.
func (s *sample) neverHadProcess() bool {
	if s.container == nil || cmp.Or(s.CPU.Usage, s.Memory.Usage) != cgroupfs.Known(0) {
		return false
	}
	return s.container.PID() != 0 || !s.container.IsSandbox()
}

func (s *sample) setTimes(created, booted time.Time) {
	if created.Before(booted) { // The clock was not yet set.
		created = booted
	}
	s.created = created
	s.started = created
	if s.container != nil && !s.container.CreatedAt.IsZero() {
		s.created = s.container.CreatedAt
	}
	if run := s.run(); run != nil && !run.StartedAt.IsZero() {
		s.started = run.StartedAt
	}
}
