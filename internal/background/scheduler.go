// Package background measures, off the scrape path, the values that are slow to measure: the sizes
// of directories and the counts of open files. A [Measurement] holds one such value, and a
// [Scheduler] keeps the work within a share of the time.
package background

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Scheduler runs jobs in steps. Each queue has its own goroutine, so a slow one delays no other.
// Within a queue, the job that has had the least time goes next, so a large one delays no small
// one. Schedulers share no budget, and one without jobs has no goroutine.
type Scheduler struct {
	ctx    context.Context //nolint:containedctx // It cancels goroutines that start later.
	cancel context.CancelFunc
	limits limits
	// prepare, if set, is the first call on each queue's goroutine.
	prepare func()

	mu      sync.Mutex
	shared  budget
	queues  map[string]*queue
	pending int
}

type queue struct {
	name   string
	budget budget
	jobs   []*job
}

// job is work that is done in steps.
type job struct {
	step func(context.Context) (done bool)
	// finish gets how long the steps took together.
	finish func(busy time.Duration)
	busy   time.Duration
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

// Pending returns how many jobs have not finished.
func (s *Scheduler) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending
}

func (s *Scheduler) add(queueName string, j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[queueName]
	if q == nil {
		q = &queue{name: queueName}
		s.queues[queueName] = q
	}
	s.pending++
	q.jobs = append(q.jobs, j)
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
		if wait > 0 {
			select {
			case <-s.ctx.Done():
			case <-time.After(wait):
			}
			continue
		}
		began := time.Now()
		done := j.step(s.ctx)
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

// next returns the job whose turn it is, or else how long to wait for the budget.
func (s *Scheduler) next(q *queue) (*job, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := max(s.shared.wait(s.limits), q.budget.wait(s.limits))
	if wait > 0 {
		return nil, wait
	}
	if q.jobs[0].busy == 0 {
		return q.jobs[0], 0
	}
	return slices.MinFunc(q.jobs, func(a, b *job) int { return cmp.Compare(a.busy, b.busy) }), 0
}

func (s *Scheduler) charge(q *queue, j *job, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared.spent += min(took, s.limits.maxSharedCharge)
	q.budget.spent += min(took, s.limits.maxQueueCharge)
	j.busy += min(took, s.limits.maxQueueCharge)
}

func (s *Scheduler) remove(q *queue, j *job) (isEmpty bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending--
	// It is nearly always the first, so those before it are moved, and not the many after it.
	i := slices.Index(q.jobs, j)
	copy(q.jobs[1:], q.jobs[:i])
	q.jobs[0] = nil
	q.jobs = q.jobs[1:]
	if len(q.jobs) > 0 {
		return false
	}
	// A queue that owes time is kept, so that its next job waits.
	if q.budget.spent < s.limits.maxSharedCharge {
		delete(s.queues, q.name)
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
