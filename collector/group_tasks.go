package collector

import (
	"errors"
	"maps"

	"github.com/prometheus/procfs"

	"container_exporter/cgroupfs"
)

// The groups that read each thread of each process.
const (
	Sched   Group = "sched"
	CPULoad Group = "cpuLoad"
)

var schedGroup = group{name: Sched, newReader: newSchedReader, families: []family{
	counter("container_cpu_schedstat_run_seconds_total", "Time that its threads have run on a CPU.",
		cgroupfs.Processes, nanoseconds(scheduled(func(s *procfs.ProcSchedstat) uint64 { return s.RunningNanoseconds }))),
	counter("container_cpu_schedstat_runqueue_seconds_total", "Time that its threads have waited for a CPU.",
		cgroupfs.Processes, nanoseconds(scheduled(func(s *procfs.ProcSchedstat) uint64 { return s.WaitingNanoseconds }))),
	counter("container_cpu_schedstat_run_periods_total", "Times that its threads were given a CPU.",
		cgroupfs.Processes, perCgroup(scheduled(func(s *procfs.ProcSchedstat) uint64 { return s.RunTimeslices }))),
}}

var cpuLoadGroup = group{name: CPULoad, newReader: func(s *scanner) reader { return taskStateReader{s} }, families: []family{
	gauge("container_tasks_state", "Threads in the cgroup itself, and for a container also in the cgroups below it, by state.",
		cgroupfs.Processes, eachCgroup(tasksByState), "state"),
}}

func scheduled(get func(*procfs.ProcSchedstat) uint64) func(*sample) value {
	return func(s *sample) value { return knownIf(get(&s.scheduled), s.hasScheduled) }
}

// eachThread visits the threads of a cgroup's own processes, and tells whether it could read all.
func (s *scanner) eachThread(r *reading, n *cgroupState, visit func(procfs.Proc) error) bool {
	var own cgroupfs.Stats
	err := s.fileReaders[0].Read(n.Cgroup, cgroupfs.Processes, &own)
	if err == nil {
		err = s.proc.EachThread(own.PIDs, visit)
	}
	if errors.Is(err, cgroupfs.ErrGone) {
		return true
	}
	s.recordError(r, err)
	return err == nil
}

func (s *scanner) seesThreads() bool { return s.proc != nil && s.parts&cgroupfs.Processes != 0 }

// schedReader adds what each thread has gained since the last reading to its cgroup and to those
// above, so that no sum drops when a thread ends or moves.
type schedReader struct {
	*scanner
	threads map[int]threadTimes
	round   int
}

type threadTimes struct {
	procfs.ProcSchedstat
	round int
}

func newSchedReader(s *scanner) reader {
	return &schedReader{scanner: s, threads: map[int]threadTimes{}}
}

func (s *schedReader) read(r *reading) {
	if !s.seesThreads() {
		return
	}
	s.round++
	for _, n := range s.cgroups {
		s.eachThread(r, n, func(thread procfs.Proc) error {
			now, err := thread.Schedstat()
			if err == nil {
				s.add(n, thread.PID, now)
			}
			return err
		})
	}
	// A thread that moves while the cgroups are read can be missed once.
	maps.DeleteFunc(s.threads, func(_ int, t threadTimes) bool { return t.round < s.round-1 })
	for i := range r.samples {
		r.samples[i].scheduled, r.samples[i].hasScheduled = r.samples[i].cgroup.scheduled, len(s.threads) > 0
	}
}

func (s *schedReader) add(n *cgroupState, thread int, now procfs.ProcSchedstat) {
	last := s.threads[thread].ProcSchedstat
	if now.RunningNanoseconds < last.RunningNanoseconds || now.WaitingNanoseconds < last.WaitingNanoseconds || now.RunTimeslices < last.RunTimeslices {
		last = procfs.ProcSchedstat{} // Its id has gone to a new thread.
	}
	s.threads[thread] = threadTimes{now, s.round}
	for ; n != nil; n = s.cgroups[n.Parent()] {
		n.scheduled.RunningNanoseconds += now.RunningNanoseconds - last.RunningNanoseconds
		n.scheduled.WaitingNanoseconds += now.WaitingNanoseconds - last.WaitingNanoseconds
		n.scheduled.RunTimeslices += now.RunTimeslices - last.RunTimeslices
	}
}

// taskStates counts threads. Zombies and the kernel's idle threads are in none.
type taskStates struct{ running, sleeping, uninterruptible, stopped uint64 }

func tasksByState(s *sample, out *emitter) {
	if t := s.tasks; t != nil {
		out.add(s.labels, float64(t.running), "running")
		out.add(s.labels, float64(t.sleeping), "sleeping")
		out.add(s.labels, float64(t.uninterruptible), "uninterruptible")
		out.add(s.labels, float64(t.stopped), "stopped")
	}
}

type taskStateReader struct{ *scanner }

func (t taskStateReader) read(r *reading) {
	if !t.seesThreads() {
		return
	}
	for i := range r.samples {
		s, states := &r.samples[i], &taskStates{}
		complete := s.Processes.IsKnown() && t.eachThread(r, s.cgroup, states.count)
		for _, below := range s.cgroup.below {
			complete = complete && t.eachThread(r, below, states.count)
		}
		if complete {
			s.tasks = states
		}
	}
}

func (t *taskStates) count(thread procfs.Proc) error {
	stat, err := thread.Stat()
	switch stat.State {
	case "R":
		t.running++
	case "S":
		t.sleeping++
	case "D":
		t.uninterruptible++
	case "T", "t":
		t.stopped++
	}
	return err
}
