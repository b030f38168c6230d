package disk

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

const (
	// Walks take one part in dutyFactor of the time, of which they may save up maxBurst.
	dutyFactor = 100
	maxBurst   = 3 * time.Second
	stepLength = 20 * time.Millisecond
	// A step that lasts longer has waited for its disk. That counts against all walks up to
	// maxSharedCharge, and against those on that disk up to maxDiskCharge.
	maxSharedCharge = 50 * time.Millisecond
	maxDiskCharge   = time.Second
	maxQueued       = 4096
)

// budget is how long walks may still run. The zero value is full.
type budget struct {
	spent time.Duration
	at    time.Time
}

// wait returns how long it takes until there is time to spend.
func (b *budget) wait() time.Duration {
	b.spent, b.at = max(b.spent-time.Since(b.at)/dutyFactor, 0), time.Now()
	return (b.spent - maxBurst) * dutyFactor
}

// job is work that is done in steps.
type job struct {
	step func(*[maxDepth + 1]kernelfile.Buffer) (done bool)
	// finish gets how long the steps took together.
	finish func(busy time.Duration)
	busy   time.Duration
}

// scheduler runs the walks of each disk on a thread of idle I/O priority, so that a slow disk
// delays no other. Of a disk's walks, the one that has had the least time goes next, so that a
// large tree delays no small one. It has no goroutine while there is no walk.
type scheduler struct {
	ctx  context.Context //nolint:containedctx // It cancels goroutines that start later.
	stop context.CancelFunc
	// noPriority is called if a thread cannot lower its priority.
	noPriority func(error)

	mu     sync.Mutex
	shared budget
	disks  map[string]*diskQueue
	queued int
}

type diskQueue struct {
	budget
	jobs []*job
}

func newScheduler(noPriority func(error)) *scheduler {
	ctx, stop := context.WithCancel(context.Background())
	return &scheduler{ctx: ctx, stop: stop, noPriority: noPriority, disks: map[string]*diskQueue{}}
}

func (s *scheduler) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queued >= maxQueued
}

func (s *scheduler) add(device string, j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.disks[device]
	if q == nil {
		q = &diskQueue{}
		s.disks[device] = q
	}
	s.queued++
	if q.jobs = append(q.jobs, j); len(q.jobs) == 1 {
		go s.work(device, q)
	}
}

func (s *scheduler) work(device string, q *diskQueue) {
	runtime.LockOSThread() // Never unlocked, so that the thread and its priority end with the goroutine.
	if err := setIdleIOPriority(); err != nil {
		s.noPriority(err)
	}
	var buffers [maxDepth + 1]kernelfile.Buffer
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
		done := j.step(&buffers)
		took := time.Since(began)
		if done {
			j.finish(j.busy + min(took, maxDiskCharge))
		}
		if isEmpty := s.charge(device, q, j, took, done); isEmpty {
			return
		}
	}
}

func (s *scheduler) next(q *diskQueue) (j *job, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if wait = max(s.shared.wait(), q.wait()); wait > 0 {
		return nil, wait
	}
	if q.jobs[0].busy == 0 {
		return q.jobs[0], 0
	}
	return slices.MinFunc(q.jobs, func(a, b *job) int { return cmp.Compare(a.busy, b.busy) }), 0
}

func (s *scheduler) charge(device string, q *diskQueue, j *job, took time.Duration, done bool) (isEmpty bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared.spent += min(took, maxSharedCharge)
	q.spent += min(took, maxDiskCharge)
	j.busy += min(took, maxDiskCharge)
	if done {
		i := slices.Index(q.jobs, j)
		q.jobs, s.queued = slices.Delete(q.jobs, i, i+1), s.queued-1
	}
	if len(q.jobs) == 0 && q.spent < maxSharedCharge {
		delete(s.disks, device)
	}
	return len(q.jobs) == 0
}

// setIdleIOPriority applies to the calling thread. See ioprio_set(2).
func setIdleIOPriority() error {
	const whoProcess, classIdle, classShift = 1, 3, 13
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, whoProcess, 0, classIdle<<classShift); errno != 0 {
		return errno
	}
	return nil
}
