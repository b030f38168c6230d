package collector

import (
	"errors"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// scanner takes readings, one at a time.
type scanner struct {
	plan
	config Config

	tree        *cgroupfs.Tree
	observer    *node.Observer
	cgroups     *cgroupReader
	labeler     *labeler
	alertLabels alertLabels
	startedAt   time.Time
	machine     *machineReader
	// The readers share these, which are renewed before any of them runs.
	processes   *processes
	filesystems *filesystems
	readers     []reader

	// These are reused for each reading.
	claimed   map[claim]bool
	countErrs []error
}

// setup is what a group's reader may take from, when it is made. It keeps only what it needs.
type setup struct {
	config Config
	inputs inputs
	paths  host.Paths
	faults *faults.Recorder

	tree        *cgroupfs.Tree
	labeler     *labeler
	processes   *processes
	filesystems *filesystems
}

func newScanner(config Config) *scanner {
	paths := config.Paths
	s := &scanner{plan: newPlan(config), config: config, filesystems: new(filesystems), claimed: map[claim]bool{}}
	s.alertLabels = alertLabels{}
	s.startedAt = time.Now()
	if !paths.SharesHostPIDs() {
		s.parts &^= cgroupfs.Processes
	}
	cgroups := config.Cgroups
	if config.has(HugeTLB) {
		cgroups = cgroups.WithHugePages(paths.HugePageSizes())
	}
	s.tree = cgroups.Only(s.walked).NewTree(config.MaxOpenFiles)
	s.observer = config.Node.NewObserver(config.Cgroups, s.killCounter())
	s.labeler = newLabeler(config, s.reserved)
	s.machine = newMachineReader(paths, config)
	s.cgroups = newCgroupReader(config, s.tree, s.labeler, s.machine)
	s.processes = newProcesses(paths, s.tree, s.parts)

	shared := setup{
		config:      config,
		inputs:      s.inputs,
		paths:       paths,
		faults:      config.Faults,
		tree:        s.tree,
		labeler:     s.labeler,
		processes:   s.processes,
		filesystems: s.filesystems,
	}
	for _, g := range s.active {
		if g.newReader != nil {
			s.readers = append(s.readers, g.newReader(shared))
		}
	}
	if paths.SeesHostProcesses() {
		s.filesystems.start(paths, config.Faults)
	}
	return s
}

// killCounter lets the node count a container's OOM kills through the tree's held files. It is nil if none are served.
func (s *scanner) killCounter() func(*node.Cgroup) value {
	if s.parts&cgroupfs.OOMKills == 0 {
		return nil
	}
	files := s.tree.NewReader()
	var stats cgroupfs.Stats
	return func(g *node.Cgroup) value {
		if s.config.omitsSandbox(g.Container) {
			return value{}
		}
		if err := files.Read(g.Cgroup, cgroupfs.OOMKills, &stats); err != nil && !errors.Is(err, cgroupfs.ErrGone) {
			s.countErrs = append(s.countErrs, err)
		}
		return stats.Memory.OOMKills
	}
}

func (s *scanner) close() {
	for _, r := range s.readers {
		if background, ok := r.(backgroundReader); ok {
			background.stop()
		}
	}
	s.filesystems.stop()
	s.tree.Close()
}

// take fills r with the present state of the node.
func (s *scanner) take(r *reading, closed bool) {
	r.reset(time.Now())
	r.uptime = r.time.Sub(s.startedAt)
	r.machineLabels = s.machine.labels
	r.versionLabels = s.machine.versionLabels
	if s.inputs&machineSize != 0 {
		s.machine.read(r)
	}
	if closed || !r.runStep("the node", func() { s.readNode(r) }) {
		r.dropSeries()
	}
	for _, err := range r.errs {
		recordError(s.config.Faults, err)
	}
	r.heldFiles = s.tree.HeldFiles()
	r.watches = s.tree.Watches()
	r.faults = s.config.Faults.Counts()
	r.took = time.Since(r.time)
}

func (s *scanner) readNode(r *reading) {
	walked, err := s.tree.Walk()
	r.fail(err)
	s.countErrs = s.countErrs[:0]
	r.Observation = s.observer.Observe(walked)
	for _, err := range s.countErrs {
		r.fail(err)
	}
	s.filesystems.refresh(r.Snapshot)
	s.processes.reset()
	s.cgroups.read(r)
	for _, c := range r.Current() {
		if !c.Pod.IsWithheld() {
			r.addContainer(c)
		}
	}
	for _, reader := range s.readers {
		r.runStep("a group", func() { reader.read(r) })
	}
	s.labelContainers(r)
	s.labeler.forgetUnused()
}
