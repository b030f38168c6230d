package background

import (
	"context"
	"sync"
	"time"
)

const (
	// MinInterval is the usual least time between two measurements of a value.
	MinInterval = time.Minute
	// staleAfter is the age, in intervals, from which [Measurement.Get] no longer gives a result.
	staleAfter = 3
	// maxScrapeInterval is the longest at which Prometheus keeps a series alive.
	maxScrapeInterval = 5 * time.Minute
)

// Measurement caches a value that is slow to measure. The zero value is unknown, and due.
// Its methods take the least interval that the caller wants.
type Measurement[T any] struct {
	mu   sync.Mutex
	last Result[T]
	// rest is the least interval that the cost of the last measurement allows.
	rest time.Duration
	// beganAt is zero unless a measurement is pending.
	beganAt time.Time
}

// interval is also no shorter than the time between scrapes, since only a scrape starts a measurement.
func (m *Measurement[T]) interval(least time.Duration) time.Duration {
	if m.beganAt.IsZero() {
		return max(least, m.rest)
	}
	return max(least, m.rest, min(m.beganAt.Sub(m.last.FinishedAt), maxScrapeInterval))
}

// Get returns the last result, unless that is older than three intervals.
func (m *Measurement[T]) Get(now time.Time, least time.Duration) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last.Value, m.last.IsKnown && now.Sub(m.last.FinishedAt) <= staleAfter*m.interval(least)
}

// Result is the outcome of a measurement.
type Result[T any] struct {
	Value T
	// IsKnown is false if it failed.
	IsKnown             bool
	AskedAt, FinishedAt time.Time
}

// Last returns the last result, however old. It is zero before the first.
func (m *Measurement[T]) Last() Result[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// Due reports whether it is time for the next measurement.
func (m *Measurement[T]) Due(now time.Time, least time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.beganAt.IsZero() && now.Sub(m.last.FinishedAt) >= m.interval(least)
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
	m.MeasureInSteps(s, Work{Step: step}, func() (T, bool) { return value, known })
}

// MeasureInSteps queues the work. Once that is done it calls result, which also reports whether it succeeded.
func (m *Measurement[T]) MeasureInSteps(s *Scheduler, work Work, result func() (T, bool)) {
	began := m.begin()
	finish := func(busy time.Duration) {
		value, known := result()
		m.finish(value, known, s.limits.rest(busy, time.Since(began)))
	}
	s.add(&job{Work: work, finish: finish})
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
	m.last = Result[T]{Value: value, IsKnown: known, AskedAt: m.beganAt, FinishedAt: time.Now()}
	m.rest = rest
	m.beganAt = time.Time{}
}
