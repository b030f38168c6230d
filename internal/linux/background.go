package linux

import (
	"context"
	"sync"
	"time"
)

const (
	// A value is measured again after minInterval, or after intervalFactor times the duration of its
	// last measurement if that is longer.
	minInterval    = time.Minute
	intervalFactor = 50

	// The worker pauses after a slow measurement, so that a series of them does not saturate a disk.
	pauseAfter  = 10 * time.Millisecond
	pauseFactor = 4
	maxPause    = 30 * time.Second

	// staleTimeout is how long a result stays valid while the next measurement is pending.
	staleTimeout = 15 * time.Minute
)

// Worker runs measurements one at a time. It has no goroutine while there are none.
type Worker struct {
	ctx  context.Context //nolint:containedctx // It cancels goroutines that start later.
	stop context.CancelFunc

	mu      sync.Mutex
	queue   []func(context.Context)
	running bool
}

// NewWorker returns an idle worker.
func NewWorker() *Worker {
	ctx, stop := context.WithCancel(context.Background())
	return &Worker{ctx: ctx, stop: stop}
}

// Stop cancels all measurements. It does not wait for one that is stuck in the kernel.
func (w *Worker) Stop() { w.stop() }

func (w *Worker) add(job func(context.Context)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, job)
	if !w.running {
		w.running = true
		go w.work()
	}
}

func (w *Worker) work() {
	for job := w.next(); job != nil; job = w.next() {
		began := time.Now()
		job(w.ctx)
		if took := time.Since(began); took > pauseAfter {
			select {
			case <-w.ctx.Done():
			case <-time.After(min(pauseFactor*took, maxPause)):
			}
		}
	}
}

func (w *Worker) next() func(context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 || w.ctx.Err() != nil {
		w.queue, w.running = nil, false
		return nil
	}
	job := w.queue[0]
	w.queue[0], w.queue = nil, w.queue[1:]
	return job
}

// Measurement caches a value that is slow to measure. The zero value is unknown, and due.
type Measurement[T any] struct {
	mu     sync.Mutex
	value  T
	known  bool
	due    time.Time
	queued time.Time // Zero unless a measurement is pending.
}

// Get returns the last result.
func (m *Measurement[T]) Get(now time.Time) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value, m.known && (m.queued.IsZero() || now.Sub(m.queued) < staleTimeout)
}

// Due reports whether it is time to call Measure.
func (m *Measurement[T]) Due(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queued.IsZero() && !now.Before(m.due)
}

// Measure queues measure on w. The second result of measure reports whether it succeeded.
func (m *Measurement[T]) Measure(w *Worker, measure func(context.Context) (T, bool)) {
	m.mu.Lock()
	m.queued = time.Now()
	m.mu.Unlock()
	w.add(func(ctx context.Context) {
		began := time.Now()
		value, known := measure(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.value, m.known, m.queued = value, known, time.Time{}
		m.due = began.Add(max(minInterval, intervalFactor*time.Since(began)))
	})
}
