// Package monotonic places the timestamps of runtimes and files on the monotonic clock. They are
// the wall clock's, which can be set back, so two of them do not tell which came first. Converted
// as they arrive, they do.
package monotonic

import "time"

// minStep is the least change of the wall clock that counts as one. Reading both clocks is not
// atomic, so they always seem to drift by a little.
const minStep = 10 * time.Millisecond

// Offset converts the timestamps of a period in which the wall clock was not set.
type Offset struct {
	// base has a reading of both clocks.
	base time.Time
}

// Convert returns the same time with a monotonic reading. The zero time stays zero.
func (o Offset) Convert(stamp time.Time) time.Time {
	if stamp.IsZero() {
		return time.Time{}
	}
	return o.base.Add(stamp.Round(0).Sub(o.base.Round(0)))
}

// Clock converts timestamps by the present offset, which it keeps until the wall clock is set, so that
// equal timestamps stay equal. The zero value is ready to use. It is not safe for concurrent use.
type Clock struct {
	offset Offset
}

// Offset returns the present one.
func (c *Clock) Offset() Offset {
	now := time.Now()
	byWall := now.Round(0).Sub(c.offset.base.Round(0))
	byMonotonic := now.Sub(c.offset.base)
	if c.offset.base.IsZero() || (byWall-byMonotonic).Abs() >= minStep {
		c.offset = Offset{base: now}
	}
	return c.offset
}

// Past converts the timestamp of something that has happened. One that lies ahead is from before
// the clock was set back, and gives the present.
func (c *Clock) Past(stamp time.Time) time.Time {
	return Earlier(c.Offset().Convert(stamp), time.Now())
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
