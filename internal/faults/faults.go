// Package faults makes failures visible without flooding the log: each is counted under
// its cause, and a cause is logged once for as long as it goes on.
package faults

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"
)

// Cause is a kind of failure. It is the value of the label "cause".
type Cause string

// The causes.
const (
	Read          Cause = "read"
	Permission    Cause = "permission"
	Malformed     Cause = "malformed_file"
	Limit         Cause = "limit"
	LabelLimit    Cause = "label_limit"
	HungMount     Cause = "hung_mount"
	ResourceLabel Cause = "resource_label"
	Panic         Cause = "panic"
)

// Causes lists them all, so that their counters exist from the start.
var Causes = [...]Cause{HungMount, LabelLimit, Limit, Malformed, Panic, Permission, Read, ResourceLabel}

// OfRead returns the cause of a failure to read a file.
func OfRead(err error) Cause {
	if errors.Is(err, fs.ErrPermission) {
		return Permission
	}
	return Read
}

// quietPeriod is how long a failure must have stayed away to be logged anew.
const quietPeriod = time.Hour

type kind struct {
	cause   Cause
	message string
}

// Recorder counts and logs failures. It is safe for concurrent use.
type Recorder struct {
	logger *slog.Logger

	mu       sync.Mutex
	counts   map[Cause]uint64
	lastSeen map[kind]time.Time
}

// NewRecorder returns a recorder that logs to logger.
func NewRecorder(logger *slog.Logger) *Recorder {
	return &Recorder{logger: logger, counts: map[Cause]uint64{}, lastSeen: map[kind]time.Time{}}
}

// Record counts a failure. message is a constant that says what is lost and what to do;
// err has the details of this case, of which only the first are logged.
func (r *Recorder) Record(cause Cause, message string, err error) {
	r.mu.Lock()
	r.counts[cause]++
	isNew := time.Since(r.lastSeen[kind{cause, message}]) > quietPeriod
	r.lastSeen[kind{cause, message}] = time.Now()
	r.mu.Unlock()
	if isNew {
		r.logger.Warn(message, "cause", cause, "err", err)
	}
}

// RecordEach is like Record, for a caller that itself reports each case only once.
func (r *Recorder) RecordEach(cause Cause, message string, err error) {
	r.mu.Lock()
	r.counts[cause]++
	r.mu.Unlock()
	r.logger.Warn(message, "cause", cause, "err", err)
}

// Counts returns the count of each of [Causes].
func (r *Recorder) Counts() (counts [len(Causes)]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, cause := range Causes {
		counts[i] = r.counts[cause]
	}
	return counts
}
