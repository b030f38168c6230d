package linux

import (
	"context"
	"sync"
	"time"
)

const (
	// minInterval is the least time between two measurements of one figure, and
	// intervalFactor makes it longer for a figure that takes long.
	minInterval    = time.Minute
	intervalFactor = 50

	// After a long measurement the worker rests, so that many of them keep no disk busy.
	restAfter   = 10 * time.Millisecond
	restFactor  = 4
	longestRest = 30 * time.Second

	// patience is how long a result is still given while the next one is awaited.
	patience = 15 * time.Minute
)

// Worker runs measurements one at a time. It has no goroutine while there are none.
type Worker struct {
	ctx  context.Context //nolint:containedctx // It is the life of the goroutines to come.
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
		if took := time.Since(began); took > restAfter {
			select {
			case <-w.ctx.Done():
			case <-time.After(min(restFactor*took, longestRest)):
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

// Measurement is one slow figure. The zero value is unknown, and due.
type Measurement[T any] struct {
	mu     sync.Mutex
	value  T
	known  bool
	due    time.Time
	queued time.Time // Zero unless a measurement is awaited.
}

// Get returns the last result.
func (f *Measurement[T]) Get(now time.Time) (T, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value, f.known && (f.queued.IsZero() || now.Sub(f.queued) < patience)
}

// Due tells whether it is time to call Measure.
func (f *Measurement[T]) Due(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.queued.IsZero() && !now.Before(f.due)
}

// Measure has w call measure, whose second result tells whether it found the figure.
func (f *Measurement[T]) Measure(w *Worker, measure func(context.Context) (T, bool)) {
	f.mu.Lock()
	f.queued = time.Now()
	f.mu.Unlock()
	w.add(func(ctx context.Context) {
		began := time.Now()
		value, known := measure(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.value, f.known, f.queued = value, known, time.Time{}
		f.due = began.Add(max(minInterval, intervalFactor*time.Since(began)))
	})
}
