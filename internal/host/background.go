package host

import (
	"context"
	"sync"
	"time"
)

const (
	// intervalFactor times the duration of a measurement passes before the next.
	intervalFactor = 50
	// The worker pauses after a slow measurement, so that a series of them does not saturate a disk.
	pauseAfter  = 10 * time.Millisecond
	pauseFactor = 4
	maxPause    = 30 * time.Second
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

// Measure queues measure on w. The second result of measure reports whether it succeeded.
func (m *Measurement[T]) Measure(w *Worker, measure func(context.Context) (T, bool)) {
	m.Begin()
	w.add(func(ctx context.Context) {
		began := time.Now()
		value, known := measure(ctx)
		m.Finish(value, known, intervalFactor*time.Since(began))
	})
}
