package faults

import (
	"iter"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// maxCauses is the longest list of causes. With it, [Counts] is an array, which a copy does not share.
	maxCauses = 12
	// quietPeriod is how long a failure must be absent before it is logged again. It is far longer
	// than a scrape interval or a retry, so a lasting failure is logged once.
	quietPeriod = time.Hour
)

// Enum is a type whose values are those of a label "cause".
type Enum[C any] interface {
	~string
	// Values lists them all, 12 at most, so that each series exists from the start.
	Values() []C
}

// Counts has a count for each cause. It is a plain value: its zero is ready for use, and a copy
// does not change with the original.
type Counts[C Enum[C]] struct {
	counts [maxCauses]uint64
}

// Add counts one failure. It panics if the cause is not listed.
func (c *Counts[C]) Add(cause C) {
	c.counts[slices.Index(cause.Values(), cause)]++
}

// Of returns the count of one cause. It panics if the cause is not listed.
func (c Counts[C]) Of(cause C) uint64 {
	return c.counts[slices.Index(cause.Values(), cause)]
}

// All yields every cause with its count, in the order of their list.
func (c Counts[C]) All() iter.Seq2[C, uint64] {
	return func(yield func(C, uint64) bool) {
		var enum C
		for i, cause := range enum.Values() {
			if !yield(cause, c.counts[i]) {
				return
			}
		}
	}
}

// Counter counts failures, and logs each when it begins. It is safe for concurrent use.
type Counter[C Enum[C]] struct {
	logger *slog.Logger

	mu       sync.Mutex
	counts   Counts[C]
	lastSeen map[failure[C]]time.Time
}

// failure is what two occurrences share if the second is a repeat.
type failure[C Enum[C]] struct {
	cause   C
	message string
}

// NewCounter returns a counter that logs to logger.
func NewCounter[C Enum[C]](logger *slog.Logger) *Counter[C] {
	return &Counter[C]{logger: logger, lastSeen: map[failure[C]]time.Time{}}
}

// Record counts a failure, and logs it unless it also occurred within the last hour. message is a
// constant that states the effect and the fix. err has the details, and may be nil.
func (c *Counter[C]) Record(cause C, message string, err error) {
	c.Add(cause)
	if c.begins(failure[C]{cause: cause, message: message}) {
		c.log(cause, message, err)
	}
}

// RecordEach is like Record, but always logs. The caller must avoid repeats.
func (c *Counter[C]) RecordEach(cause C, message string, err error) {
	c.Add(cause)
	c.log(cause, message, err)
}

// Add counts a failure that is logged elsewhere.
func (c *Counter[C]) Add(cause C) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Add(cause)
}

// Counts returns the counts so far.
func (c *Counter[C]) Counts() Counts[C] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// begins notes an occurrence, and tells whether it is the first after a quiet period.
func (c *Counter[C]) begins(f failure[C]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, seen := c.lastSeen[f]
	c.lastSeen[f] = time.Now()
	return !seen || time.Since(last) > quietPeriod
}

func (c *Counter[C]) log(cause C, message string, err error) {
	if err == nil {
		c.logger.Warn(message, "cause", cause)
		return
	}
	c.logger.Warn(message, "cause", cause, "err", err)
}
