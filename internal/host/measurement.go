package host

import (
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

// Begin notes that a measurement is pending.
func (m *Measurement[T]) Begin() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.beganAt = time.Now()
}

// Finish stores a result. The next measurement is not due before rest has passed.
func (m *Measurement[T]) Finish(value T, known bool, rest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.value, m.known, m.rest, m.finishedAt, m.beganAt = value, known, rest, time.Now(), time.Time{}
}
