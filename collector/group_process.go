package collector

import (
	"context"
	"errors"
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
	*scanner
	// counter counts open files in the background, with a reader of its own.
	counter     *background.Scheduler
	counterProc *host.ProcReader
	subgroup    cgroupfs.Stats // Reused for each.
}

func newProcessReader(s *scanner) reader {
	p := &processReader{scanner: s, counter: background.NewProcScheduler(), counterProc: host.NewProcReader(s.paths.Procfs)}
	s.onClose = append(s.onClose, p.counter.Stop)
	return p
}

func (p *processReader) read(r *reading) {
	for i := range r.samples {
		s := &r.samples[i]
		if process := p.mainProcess(s.cgroup); process != nil && p.inputs&fileLimits != 0 {
			var err error
			s.fileLimit, s.hasFileLimit, err = p.proc.OpenFileLimit(process)
			p.recordError(r, err)
		}
		if s.Processes.IsKnown() {
			p.addSubgroups(r, s)
		}
		if s.Processes.IsKnown() && p.inputs&openFiles != 0 {
			p.readOpenFiles(r, s)
		}
	}
}

// addSubgroups counts the processes below a container, where crun and systemd put all of them.
func (p *processReader) addSubgroups(r *reading, s *sample) {
	for _, below := range s.cgroup.below {
		if err := p.fileReaders[0].Read(below.Cgroup, cgroupfs.Processes, &p.subgroup); !errors.Is(err, cgroupfs.ErrGone) {
			p.recordError(r, err)
		}
		s.PIDs = append(s.PIDs, p.subgroup.PIDs...)
	}
	if len(s.cgroup.below) > 0 {
		slices.Sort(s.PIDs) // On v1, a process with threads in several cgroups is listed in each.
		s.PIDs = slices.Compact(s.PIDs)
		s.Processes = cgroupfs.Known(uint64(len(s.PIDs)))
	}
}

func (p *processReader) readOpenFiles(r *reading, s *sample) {
	if len(s.PIDs) == 0 {
		s.files, s.sockets = cgroupfs.Known(0), cgroupfs.Known(0)
		return
	}
	if s.cgroup.openFiles.Due(r.time, background.MinInterval) {
		pids := slices.Clone(s.PIDs)
		s.cgroup.openFiles.Measure(p.counter, func(ctx context.Context) (host.OpenFiles, bool) {
			count, err := p.counterProc.CountOpenFiles(ctx, pids)
			if err != nil {
				p.faults.Record(faults.OfRead(err),
					"Cannot count the files and sockets of some processes; that takes CAP_DAC_READ_SEARCH and CAP_SYS_PTRACE", err)
			}
			return count, count.HasFiles
		})
	}
	if count, ok := s.cgroup.openFiles.Get(r.time, background.MinInterval); ok {
		s.files, s.sockets = cgroupfs.Known(count.Files), knownIf(count.Sockets, count.HasSockets)
	}
}
