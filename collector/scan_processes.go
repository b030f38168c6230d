package collector

import (
	"context"
	"slices"

	"container_exporter/cgroupfs"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/procs"
	"container_exporter/internal/slow"
	"container_exporter/inventory"
)

// processScanner reads what /proc has: the groups network and process.
type processScanner struct {
	faults                     *faults.Recorder
	wantsNetwork, wantsProcess bool

	reader *procs.Reader
	init   *procs.Process
	// owners gives the sample that each network namespace is counted on.
	owners map[procs.Namespace]*sample

	counter       *slow.Worker
	counterReader *procs.Reader
}

func newProcessScanner(paths host.Paths, config Config, recorder *faults.Recorder) *processScanner {
	seesHost := paths.SeesHostProcesses()
	p := &processScanner{
		faults: recorder, wantsNetwork: seesHost && config.has(Network), wantsProcess: seesHost && config.has(Process),
		reader: procs.NewReader(paths.Procfs), owners: map[procs.Namespace]*sample{},
		counter: slow.NewWorker(), counterReader: procs.NewReader(paths.Procfs),
	}
	if p.wantsNetwork || p.wantsProcess {
		p.init = p.reader.Init()
	}
	return p
}

func (p *processScanner) close() { p.counter.Stop() }

func (p *processScanner) read(r *reading, s *sample) {
	if !p.wantsNetwork && !p.wantsProcess {
		return
	}
	n := s.node
	switch c := s.container; {
	case n.path == "/":
		n.process = p.init
	case c == nil || c.PID == 0:
		n.process = nil
	case n.process == nil || n.process.PID != c.PID:
		n.process = p.reader.Member(c.PID, n.path)
	}
	if !p.wantsProcess {
		return
	}
	if n.process != nil {
		var err error
		s.fileLimit, s.hasFileLimit, err = p.reader.OpenFileLimit(n.process)
		recordLoss(r, p.faults, err)
	}
	if s.Processes.IsKnown() {
		p.readOpenFiles(r, s)
	}
}

func (p *processScanner) readOpenFiles(r *reading, s *sample) {
	if len(s.PIDs) == 0 {
		s.files, s.sockets = cgroupfs.Known(0), cgroupfs.Known(0)
		return
	}
	if s.node.openFiles.Due(r.time) {
		pids := slices.Clone(s.PIDs)
		s.node.openFiles.Measure(p.counter, func(ctx context.Context) (procs.OpenFiles, bool) {
			count, err := p.counterReader.CountOpenFiles(ctx, pids)
			if err != nil {
				p.faults.Record(faults.OfRead(err),
					"Cannot count the files and sockets of some processes; that takes CAP_DAC_READ_SEARCH and CAP_SYS_PTRACE", err)
			}
			return count, count.HasFiles
		})
	}
	if count, ok := s.node.openFiles.Get(r.time); ok {
		s.files, s.sockets = cgroupfs.Known(count.Files), knownIf(count.Sockets, count.HasSockets)
	}
}

// readNetworks reads each network namespace once, for its owner, so that sums count it once.
func (p *processScanner) readNetworks(r *reading) {
	if !p.wantsNetwork || p.init.Network == 0 { // Containers on the host's network could not be told.
		return
	}
	defer clear(p.owners)
	for i := range r.samples {
		s := &r.samples[i]
		process := s.node.process
		if process == nil || process.Network == 0 || process.Network == p.init.Network && s.container != nil {
			continue
		}
		if owner := p.owners[process.Network]; owner == nil || hasBetterClaim(s.container, owner.container) {
			p.owners[process.Network] = s
		}
	}
	for _, s := range p.owners {
		var err error
		s.interfaces, err = p.reader.Interfaces(s.node.process, s.interfaces)
		recordLoss(r, p.faults, err)
	}
}

// hasBetterClaim prefers a pod's sandbox, and then the container that the other can have joined.
func hasBetterClaim(c, other *inventory.Container) bool {
	if c.IsSandbox() != other.IsSandbox() {
		return c.IsSandbox()
	}
	return c.CreatedAt.Before(other.CreatedAt)
}
