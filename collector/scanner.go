package collector

import (
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/lifecycle"
)

// scanner takes readings, one at a time, and holds what is remembered between them.
type scanner struct {
	plan
	config  Config
	paths   host.Paths
	readers []reader
	onClose []func()

	faults  *faults.Recorder
	tracker *lifecycle.Tracker
	labeler *labeler
	machine *machineReader

	tree        *cgroupfs.Tree
	fileReaders []*cgroupfs.Reader
	cgroups     map[*cgroupfs.Cgroup]*cgroupState

	proc *host.ProcReader
	// initProcess is nil where the host's processes are not visible.
	initProcess *host.Process
	filesystems filesystems
	networks    networks

	taken  map[claim]bool // Reused for each reading.
	doubts doubts
}

func newScanner(config Config) *scanner {
	s := &scanner{
		plan: newPlan(config), config: config, faults: config.Faults,
		paths:   host.FindPaths(host.Paths{Rootfs: config.Rootfs, Procfs: config.Procfs, Sysfs: config.Sysfs}),
		cgroups: map[*cgroupfs.Cgroup]*cgroupState{}, taken: map[claim]bool{},
	}
	if !s.paths.SharesHostPIDs() {
		s.parts &^= cgroupfs.Processes
	}
	if config.has(HugeTLB) {
		config.Cgroups = config.Cgroups.WithHugePages(s.paths.HugePageSizes())
	}
	s.tree = config.Cgroups.Only(s.walked).NewTree(config.MaxOpenFiles)
	s.labeler = newLabeler(config, s.reserved, s.faults)
	s.machine = newMachineReader(s.paths, config, s.faults)
	s.onClose = []func(){s.tree.Close}
	s.trackRuns()
	for _, g := range s.active {
		if g.newReader != nil {
			s.readers = append(s.readers, g.newReader(s))
		}
	}
	if s.paths.SeesHostProcesses() {
		s.proc = host.NewProcReader(s.paths.Procfs)
		s.initProcess = s.proc.Init()
		if wants := s.filesystems.wants; wants != nil {
			s.filesystems.monitor = disk.NewMonitor(s.paths, *wants, s.faults)
			s.onClose = append(s.onClose, s.filesystems.monitor.Close)
		}
	}
	return s
}

// trackRuns has the tracker read cgroups only if a group needs its evidence.
func (s *scanner) trackRuns() {
	var kernel lifecycle.Kernel
	if s.runs(OOMEvent) || s.runs(Health) || s.runs(Peaks) {
		machine := lifecycle.NewMachine(s.config.Cgroups, s.paths)
		kernel, s.onClose = machine, append(s.onClose, machine.Close)
	}
	s.tracker = lifecycle.NewTracker(kernel, s.config.Inventory.Doubt)
	s.onClose = append(s.onClose, s.config.Inventory.Subscribe(s.tracker.Changed))
}

func (s *scanner) close() {
	for _, stop := range s.onClose {
		stop()
	}
}

// take fills r with the present state of the node.
func (s *scanner) take(r *reading, closed bool) {
	r.reset(time.Now(), s.config.Inventory.View())
	r.machineLabels, r.versionLabels = s.machine.labels, s.machine.versionLabels
	if s.inputs&machineSize != 0 {
		s.machine.read(r)
	}
	if closed || !s.runStep(r, "the node", func() { s.readNode(r) }) {
		r.reset(r.time, r.view)
		r.incomplete = true
	}
	r.heldFiles, r.watches = s.tree.HeldFiles(), s.tree.Watches()
	r.faults, r.took = s.faults.Counts(), time.Since(r.time)
}

func (s *scanner) readNode(r *reading) {
	clear(s.taken)
	defer s.networks.reset()
	s.labeler.view = r.view
	s.filesystems.refresh(r.view)
	s.readCgroups(r)
	s.checkRecords(r)
	r.runs = s.tracker.View() // It is at least as new as the inventory's view.
	for _, w := range r.view.Workloads() {
		r.addWorkload(w)
	}
	for _, reader := range s.readers {
		s.runStep(r, "a group", func() { reader.read(r) })
	}
	r.workloads = keepIf(r.workloads, func(w *workload) (served bool) {
		s.runStep(r, w.Container.Name, func() { served = s.labelWorkload(r, w) })
		return served
	})
	s.labeler.forgetUnused()
}
