package background

import (
	"context"
	"sync"
	"time"
)

const (
	// MinInterval is the usual least time between two measurements of a value.
	MinInterval = time.Minute
	// staleAfter is the age, in intervals, from which a result is no longer given.
	staleAfter = 3
	// maxScrapeInterval is the longest at which Prometheus keeps a series alive.
	maxScrapeInterval = 5 * time.Minute
)

// Measurement caches a value that is slow to measure. The zero value is unknown, and due.
// Its methods take the least interval that the caller wants.
type Measurement[T any] struct {
	mu    sync.Mutex
	value T
	known bool
	// rest is the least interval that the cost of the last measurement allows.
	rest time.Duration
	// beganAt is zero unless a measurement is pending.
	finishedAt, beganAt time.Time
	isOverdue           bool
}

// interval is also no shorter than the time between scrapes, since only a scrape starts a measurement.
func (m *Measurement[T]) interval(least time.Duration) time.Duration {
	if m.beganAt.IsZero() {
		return max(least, m.rest)
	}
	return max(least, m.rest, min(m.beganAt.Sub(m.finishedAt), maxScrapeInterval))
}

// Get returns the last result, unless that is older than three intervals.
func (m *Measurement[T]) Get(now time.Time, least time.Duration) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value, m.known && now.Sub(m.finishedAt) <= staleAfter*m.interval(least)
}

// BecameOverdue is true once for each measurement that takes so long that the last result expires.
func (m *Measurement[T]) BecameOverdue(now time.Time, least time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.isOverdue
	m.isOverdue = m.known && !m.beganAt.IsZero() && now.Sub(m.beganAt) > (staleAfter-1)*m.interval(least)
	return m.isOverdue && !was
}

// Due reports whether it is time for the next measurement.
func (m *Measurement[T]) Due(now time.Time, least time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.beganAt.IsZero() && now.Sub(m.finishedAt) >= m.interval(least)
}

// FinishedAt returns when the last measurement ended.
func (m *Measurement[T]) FinishedAt() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.finishedAt
}

// Measure queues a measurement of one step. Those of one scheduler run one at a time. The second
// result of measure reports whether it succeeded.
func (m *Measurement[T]) Measure(s *Scheduler, measure func(context.Context) (T, bool)) {
	var value T
	var known bool
	step := func(ctx context.Context) bool {
		value, known = measure(ctx)
		return true
	}
	m.MeasureInSteps(s, "", step, func() (T, bool) { return value, known })
}

// MeasureInSteps adds a measurement to the queue of that name. step is called until it is done,
// and then result, which also reports whether it succeeded.
func (m *Measurement[T]) MeasureInSteps(s *Scheduler, queue string, step func(context.Context) (done bool), result func() (T, bool)) {
	began := m.begin()
	finish := func(busy time.Duration) {
		value, known := result()
		m.finish(value, known, s.limits.rest(busy, time.Since(began)))
	}
	s.add(queue, &job{step: step, finish: finish})
}

// begin notes that a measurement is pending, and returns since when.
func (m *Measurement[T]) begin() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.beganAt = time.Now()
	return m.beganAt
}

// finish stores a result. The next measurement is not due before rest has passed.
func (m *Measurement[T]) finish(value T, known bool, rest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.value = value
	m.known = known
	m.rest = rest
	m.finishedAt = time.Now()
	m.beganAt = time.Time{}
}
