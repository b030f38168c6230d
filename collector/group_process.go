package collector

import (
	"context"
	"slices"

	"container_exporter/cgroupfs"
	"container_exporter/internal/background"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
)

// Process is the group of processes, threads and open files.
const Process Group = "process"

var processGroup = group{name: Process, newReader: newProcessReader, families: []family{
	gauge("container_processes", "Processes in the cgroup itself, and for a container also in the cgroups below it. It needs the host's PID namespace.",
		cgroupfs.Processes, perCgroup(func(s *sample) value { return s.Processes })),
	gauge("container_threads", "Threads in the cgroup and below it.",
		cgroupfs.ThreadCount, perCgroup(func(s *sample) value { return s.Threads })),
	gauge("container_threads_max", "Limit on threads, or 0 for none.",
		cgroupfs.ThreadLimit, perCgroup(func(s *sample) value { return s.ThreadLimit })),
	gauge("container_file_descriptors", "Files that its processes have open, counted about once a minute. It needs the host's PID namespace.",
		cgroupfs.Processes, perCgroup(func(s *sample) value { return s.files })).with(openFiles),
	gauge("container_sockets", "Sockets that its processes have open, counted about once a minute. It needs the host's PID namespace.",
		cgroupfs.Processes, perCgroup(func(s *sample) value { return s.sockets })).with(openFiles),
	gauge("container_ulimits_soft", "Soft limit of the main process, or -1 for none.",
		noFiles, eachCgroup(ulimits), "ulimit").with(fileLimits),
}}

func ulimits(s *sample, out *emitter) {
	if s.hasFileLimit {
		out.add(s.labels, float64(s.fileLimit), "max_open_files")
	}
}

type processReader struct {
	processes *processes
	inputs    inputs
	faults    *faults.Recorder
	// counter counts open files in the background, with a reader of its own.
	counter     *background.Scheduler
	counterProc *host.ProcReader
	openFiles   memo[background.Measurement[host.OpenFiles]]
}

func newProcessReader(s setup) reader {
	return &processReader{
		processes:   s.processes,
		inputs:      s.inputs,
		faults:      s.faults,
		counter:     background.NewProcScheduler(),
		counterProc: host.NewProcReader(s.paths.Procfs),
		openFiles:   memo[background.Measurement[host.OpenFiles]]{},
	}
}

func (p *processReader) stop() { p.counter.Stop() }

func (p *processReader) read(r *reading) {
	p.openFiles.forgetGone()
	for i := range r.samples {
		s := &r.samples[i]
		if process := p.processes.mainOf(s); process != nil && p.inputs&fileLimits != 0 {
			var err error
			s.fileLimit, s.hasFileLimit, err = p.processes.proc.OpenFileLimit(process)
			r.fail(err)
		}
		if s.Processes.IsKnown() && len(s.cgroup.Below) > 0 {
			p.addSubgroups(r, s)
		}
		if s.Processes.IsKnown() && p.inputs&openFiles != 0 {
			p.readOpenFiles(r, s)
		}
	}
}

// addSubgroups counts the processes below a container, where crun and systemd put all of them.
func (p *processReader) addSubgroups(r *reading, s *sample) {
	for _, below := range s.cgroup.Below {
		pids, err := p.processes.pidsOf(below)
		r.fail(err)
		s.PIDs = append(s.PIDs, pids...)
	}
	slices.Sort(s.PIDs) // On v1, a process with threads in several cgroups is listed in each.
	s.PIDs = slices.Compact(s.PIDs)
	s.Processes = cgroupfs.Known(uint64(len(s.PIDs)))
}

func (p *processReader) readOpenFiles(r *reading, s *sample) {
	if len(s.PIDs) == 0 {
		s.files = cgroupfs.Known(0)
		s.sockets = cgroupfs.Known(0)
		return
	}
	measurement := p.openFiles.of(s.cgroup)
	if measurement.Due(r.time, background.MinInterval) {
		pids := slices.Clone(s.PIDs)
		measurement.Measure(p.counter, func(ctx context.Context) (host.OpenFiles, bool) {
			count, err := p.counterProc.CountOpenFiles(ctx, pids)
			if err != nil {
				p.faults.Record(faults.OfRead(err),
					"Cannot count the files and sockets of some processes; that takes CAP_DAC_READ_SEARCH and CAP_SYS_PTRACE", err)
			}
			return count, count.HasFiles
		})
	}
	if count, ok := measurement.Get(r.time, background.MinInterval); ok {
		s.files = cgroupfs.Known(count.Files)
		s.sockets = knownIf(count.Sockets, count.HasSockets)
	}
}
