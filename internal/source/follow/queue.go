package follow

import (
	"context"
	"slices"
	"sync"
	"time"

	"container_exporter/internal/host/descriptors"
)

const (
	// maxReads is how many reads run at once, the slow ones apart. It keeps a burst from loading the runtime.
	maxReads = 8
	// slowRead is how long a read may keep others waiting. A healthy runtime answers in milliseconds.
	slowRead = 250 * time.Millisecond
	// The pause before a further try doubles from firstRetry, as a runtime often tells of a change just
	// before it records it, to lastRetry, so that a record that stays unreadable costs little.
	firstRetry = 25 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// Queue reads in the background what was marked as stale, so that no event waits for a call. Each key has one read at a time, and
// every Mark is followed by a read that begins after it.
type Queue[K comparable] struct {
	ctx     context.Context
	cancel  context.CancelFunc
	read    func(context.Context, K) bool
	running sync.WaitGroup
	// progress is signalled when a read has ended.
	progress chan struct{}
	// maxInFlight limits all reads, the slow ones too, since each may hold a connection.
	maxInFlight int

	mu      sync.Mutex
	jobs    map[K]*job
	waiting []K
	// backlog holds the keys that are read only while none is waiting.
	backlog           []K
	reads, inFlight   int
	awaited, deferred int
}

type job struct {
	// marked is true if the key was marked after its last read began.
	marked  bool
	awaited bool
	// deferred is true until the first read of a key in the backlog has ended.
	deferred bool
	// retry is set while the job waits for its next try.
	retry *time.Timer
	delay time.Duration
}

// NewQueue returns a queue that calls read for each marked key. Until read returns true it
// is called again, ever less often.
func NewQueue[K comparable](ctx context.Context, read func(context.Context, K) (done bool)) *Queue[K] {
	ctx, cancel := context.WithCancel(ctx)
	return &Queue[K]{
		ctx:         ctx,
		cancel:      cancel,
		read:        read,
		progress:    make(chan struct{}, 1),
		jobs:        map[K]*job{},
		maxInFlight: descriptors.OfProcess().RuntimeCalls,
	}
}

// Mark asks for a read of key. It never blocks.
func (q *Queue[K]) Mark(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j, known := q.jobs[key]
	if !known {
		j = &job{}
		q.jobs[key] = j
	}
	j.marked = true
	j.delay = firstRetry
	inBacklog := -1
	if j.deferred {
		inBacklog = slices.Index(q.backlog, key)
	}
	if inBacklog >= 0 {
		q.backlog = slices.Delete(q.backlog, inBacklog, inBacklog+1)
	}
	if !known || j.retry != nil || inBacklog >= 0 {
		q.enqueue(key, j)
	}
}

// Defer is Mark for a key that can wait until all others have been read. Settle does not wait for it.
func (q *Queue[K]) Defer(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j := q.jobs[key]; j != nil {
		j.marked = true
		return
	}
	q.jobs[key] = &job{marked: true, deferred: true, delay: firstRetry}
	q.backlog = append(q.backlog, key)
	q.deferred++
	q.startReads()
}

// IsReading tells whether a read of key is under way, or waits for its turn. One that waits for a retry does not count.
func (q *Queue[K]) IsReading(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.jobs[key]
	return j != nil && j.retry == nil
}

// Settle returns true when each key that is marked now has been tried once, and false when none of
// those reads has ended for as long as timeout.
func (q *Queue[K]) Settle(timeout time.Duration) bool {
	q.mu.Lock()
	for _, j := range q.jobs {
		if j.retry == nil && !j.awaited && !j.deferred {
			j.awaited = true
			q.awaited++
		}
	}
	q.mu.Unlock()
	return q.Await(timeout)
}

// Await goes on waiting for the keys of the last Settle.
func (q *Queue[K]) Await(timeout time.Duration) bool {
	stalled := time.After(timeout)
	left := q.count(&q.awaited)
	for left > 0 {
		select {
		case <-q.progress:
		case <-stalled:
			return false
		case <-q.ctx.Done():
			return false
		}
		if now := q.count(&q.awaited); now < left {
			stalled = time.After(timeout)
			left = now
		}
	}
	return true
}

// AwaitBacklog returns when each deferred key has been tried once, or after timeout.
func (q *Queue[K]) AwaitBacklog(timeout time.Duration) {
	late := time.After(timeout)
	for q.count(&q.deferred) > 0 {
		select {
		case <-q.progress:
		case <-late:
			return
		case <-q.ctx.Done():
			return
		}
	}
}

// Close cancels all reads, and waits for them to end.
func (q *Queue[K]) Close() {
	q.mu.Lock()
	q.cancel()
	q.mu.Unlock()
	q.running.Wait()
}

func (q *Queue[K]) count(of *int) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return *of
}

func (q *Queue[K]) enqueue(key K, j *job) {
	if j.retry != nil {
		j.retry.Stop()
		j.retry = nil
	}
	q.waiting = append(q.waiting, key)
	q.startReads()
}

func (q *Queue[K]) startReads() {
	for q.reads < maxReads && q.inFlight < q.maxInFlight && len(q.waiting)+len(q.backlog) > 0 && q.ctx.Err() == nil {
		from := &q.waiting
		if len(q.waiting) == 0 {
			from = &q.backlog
		}
		key := (*from)[0]
		*from = (*from)[1:]
		q.jobs[key].marked = false
		q.reads++
		q.inFlight++
		q.running.Go(func() {
			slow := time.AfterFunc(slowRead, q.releaseSlot)
			q.finish(key, q.read(q.ctx, key))
			if slow.Stop() {
				q.releaseSlot()
			}
		})
	}
}

func (q *Queue[K]) releaseSlot() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reads--
	q.startReads()
}

func (q *Queue[K]) finish(key K, done bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.startReads()
	q.inFlight--
	j := q.jobs[key]
	if j.awaited {
		q.awaited--
	}
	if j.deferred {
		q.deferred--
	}
	j.awaited = false
	j.deferred = false
	signal(q.progress)
	switch {
	case j.marked:
		q.enqueue(key, j)
	case done:
		delete(q.jobs, key)
	default:
		j.retry = time.AfterFunc(j.delay, func() { q.wake(key, j) })
		j.delay = min(2*j.delay, lastRetry)
	}
}

func (q *Queue[K]) wake(key K, j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.retry != nil { // Else a Mark came first.
		q.enqueue(key, j)
	}
}

// signal never blocks: the channel has room for one signal.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
