// Package background measures, off the scrape path, the values that are slow to measure: the sizes
// of directories and the counts of open files. A [Measurement] holds one such value, and a
// [Scheduler] keeps the work within a share of the time.
package background

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Scheduler runs jobs in steps. Each queue has its own goroutine, so a slow one delays no other.
// Schedulers share no budget, and one without jobs has no goroutine.
type Scheduler struct {
	ctx    context.Context //nolint:containedctx // It cancels goroutines that start later.
	cancel context.CancelFunc
	limits limits
	// prepare, if set, is the first call on each queue's goroutine.
	prepare func()

	mu     sync.Mutex
	shared budget
	queues map[string]*queue
}

// NewDiskScheduler returns one for work on disks, which runs at idle I/O priority and takes 1% of
// the time. noPriority is called if a thread cannot lower its priority.
func NewDiskScheduler(noPriority func(error)) *Scheduler {
	s := newScheduler(diskLimits)
	s.prepare = func() {
		runtime.LockOSThread() // Never unlocked, so that the thread and its priority end with the goroutine.
		if err := setIdleIOPriority(); err != nil {
			noPriority(err)
		}
	}
	return s
}

// NewProcScheduler returns one for reading /proc, which takes a fifth of the time at most.
func NewProcScheduler() *Scheduler { return newScheduler(procLimits) }

func newScheduler(l limits) *Scheduler {
	ctx, cancel := context.WithCancel(context.Background())
	return &Scheduler{ctx: ctx, cancel: cancel, limits: l, queues: map[string]*queue{}}
}

// Stop cancels all jobs. It does not wait for a step that is stuck in the kernel.
func (s *Scheduler) Stop() { s.cancel() }

func (s *Scheduler) add(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[j.Queue]
	if q == nil {
		q = &queue{hasExempt: make(chan struct{}, 1)}
		s.queues[j.Queue] = q
	}
	q.add(j)
	if len(q.jobs) == 1 {
		go s.work(q)
	}
}

// work runs the jobs of q until it has none.
func (s *Scheduler) work(q *queue) {
	if s.prepare != nil {
		s.prepare()
	}
	for s.ctx.Err() == nil {
		j, wait := s.next(q)
		if j == nil {
			select {
			case <-s.ctx.Done():
			case <-q.hasExempt:
			case <-time.After(wait):
			}
			continue
		}
		began := time.Now()
		done := j.Step(s.ctx)
		s.charge(q, j, time.Since(began))
		if !done {
			continue
		}
		j.finish(j.busy)
		if isEmpty := s.remove(q, j); isEmpty {
			return
		}
	}
}

// next returns the job whose turn it is, or else how long to wait.
func (s *Scheduler) next(q *queue) (*job, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pause := time.Until(q.pausedUntil); pause > 0 {
		return nil, pause
	}
	wait := max(s.shared.wait(s.limits), q.budget.wait(s.limits))
	return q.pick(wait <= 0), wait
}

func (s *Scheduler) charge(q *queue, j *job, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !j.IsExempt {
		s.shared.spent += min(took, s.limits.maxSharedCharge)
		q.budget.spent += min(took, s.limits.maxQueueCharge)
	}
	q.noteTurn(j, min(took, s.limits.maxQueueCharge))
	q.worked += took
	if q.worked >= s.limits.maxRun {
		q.pausedUntil = time.Now().Add(s.limits.pause(q.worked))
		q.worked = 0
	}
}

func (s *Scheduler) remove(q *queue, j *job) (isEmpty bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.remove(j)
	if len(q.jobs) > 0 {
		return false
	}
	// A queue that owes time is kept, so that its next job waits.
	if q.budget.spent < s.limits.maxSharedCharge {
		delete(s.queues, j.Queue)
	}
	return true
}

// setIdleIOPriority applies to the calling thread. See ioprio_set(2).
func setIdleIOPriority() error {
	const (
		whoProcess = 1
		classIdle  = 3
		classShift = 13
	)
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, whoProcess, 0, classIdle<<classShift); errno != 0 {
		return errno
	}
	return nil
}
