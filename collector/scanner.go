package collector

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/faults"
	"container_exporter/internal/health"
	"container_exporter/internal/host"
	"container_exporter/internal/oom"
)

// scanner takes readings, one at a time, and holds what is remembered between them.
type scanner struct {
	config Config
	parts  cgroupfs.Parts
	faults *faults.Recorder
	ledger *oom.Ledger

	mu      sync.Mutex
	closed  bool
	tree    *cgroupfs.Tree
	readers []*cgroupfs.Reader
	nodes   map[*cgroupfs.Cgroup]*node

	labeler   *labeler
	machine   *machineScanner
	processes *processScanner
	disks     *diskScanner
	resources *resourceScanner

	// These are only space, reused from one reading to the next.
	remains   []oom.Remains
	diskFacts []health.Disk
	taken     map[claim]bool
}

func newScanner(config Config, parts cgroupfs.Parts) *scanner {
	paths := host.Find(host.Paths{Rootfs: config.Rootfs, Procfs: config.Procfs, Sysfs: config.Sysfs})
	if !paths.SharesHostPIDs() {
		parts &^= cgroupfs.Processes
	}
	s := &scanner{
		config: config, parts: parts, faults: faults.NewRecorder(config.Logger),
		tree: config.Cgroups.NewTree(config.MaxOpenFiles), nodes: map[*cgroupfs.Cgroup]*node{}, taken: map[claim]bool{},
	}
	s.labeler = newLabeler(config, s.faults)
	s.machine = newMachineScanner(paths, config, s.faults)
	s.processes = newProcessScanner(paths, config, s.faults)
	s.disks = newDiskScanner(paths, config, s.faults)
	s.resources = newResourceScanner(config, s.faults)
	s.ledger = oom.NewLedger(killCounts(paths, config), s.labeler.series)
	config.Inventory.Watch(s.ledger.Changed)
	return s
}

func (c Config) has(group Group) bool { return slices.Contains(c.Groups, group) }

// killCounts returns what the ledger may read: nothing, if no group needs its kills.
func killCounts(paths host.Paths, config Config) oom.Kernel {
	if !config.has(OOMEvent) && !config.has(Health) {
		return oom.Blind{}
	}
	return struct {
		*cgroupfs.FS
		host.Paths
	}{config.Cgroups, paths}
}

func (s *scanner) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.tree.Close()
	s.processes.close()
	s.disks.close()
}

// take fills r with the present state of the node.
func (s *scanner) take(r *reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.reset(time.Now(), s.config.Inventory.View())
	s.machine.read(r)
	if s.closed {
		r.incomplete = true
		return
	}
	whole := survive(r, s.faults, "the node", func() {
		clear(s.taken)
		disksAsked := s.disks.ask(r)
		s.readCgroups(r)
		s.processes.readNetworks(r)
		s.disks.read(r, disksAsked)
		s.readEnded(r)
		s.resources.read(r)
		s.readWorkloads(r)
		s.labeler.forgetUnused()
	})
	if !whole { // The panic was in no one cgroup's step, so none can be trusted.
		r.reset(r.time, r.view)
		r.incomplete = true
	}
	r.heldFiles, r.faults, r.took = s.tree.HeldFiles(), s.faults.Counts(), time.Since(r.time)
}

// readEnded adds the containers that have ended, but none whose series a living one has.
func (s *scanner) readEnded(r *reading) {
	clear(s.remains)
	s.remains = s.ledger.AppendRemains(s.remains[:0], r.time)
	if len(s.remains) == 0 {
		return
	}
	for i := range r.samples {
		s.claim(r.samples[i].labels.String(), cgroupSeries)
	}
	for _, remains := range s.remains {
		survive(r, s.faults, remains.Cgroup, func() {
			labels := s.labeler.labels(subject{container: remains.Container, cgroup: remains.Cgroup})
			if s.claim(labels.String(), cgroupSeries) {
				r.ended = append(r.ended, endedContainer{remains, labels})
			}
		})
	}
}

// seriesKind stands for families whose series must not share their labels with one another.
type seriesKind uint8

const (
	cgroupSeries seriesKind = iota
	workloadSeries
	lastingSeries
)

type claim struct {
	labels string
	kind   seriesKind
}

// claim tells whether a set of labels is still free in this reading, and takes it.
func (s *scanner) claim(labels string, kind seriesKind) bool {
	free := !s.taken[claim{labels, kind}]
	s.taken[claim{labels, kind}] = true
	return free
}

var errPanic = errors.New("panic")

// catch returns the error of a step, or its panic as one.
func catch(what string, step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w while reading %q: %v\n%s", errPanic, what, cause, debug.Stack())
		}
	}()
	return step()
}

// survive runs a step of a reading, and tells whether it got to its end. A panic costs what
// that step would have added, and no more.
func survive(r *reading, recorder *faults.Recorder, what string, step func()) bool {
	err := catch(what, func() error { step(); return nil })
	recordLoss(r, recorder, err)
	return err == nil
}

// recordLoss notes that a reading lacks what err kept from being read.
func recordLoss(r *reading, recorder *faults.Recorder, err error) {
	switch {
	case err == nil:
		return
	case errors.Is(err, errPanic):
		recorder.Record(faults.Panic, "Scrapes are incomplete: there is a bug", err)
	case errors.Is(err, cgroupfs.ErrLimit):
		recorder.Record(faults.Limit, "Scrapes are incomplete: the node is past a limit", err)
	case errors.Is(err, cgroupfs.ErrMalformed):
		recorder.Record(faults.Malformed, "Scrapes are incomplete: a file of the kernel is malformed", err)
	default:
		recorder.Record(faults.OfRead(err), "Scrapes are incomplete: a file of the kernel cannot be read", err)
	}
	r.incomplete = true
}
