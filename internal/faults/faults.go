// Package faults makes failures visible without flooding the log: each is counted by cause, and one
// that keeps recurring is logged only once.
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
	StaleSize     Cause = "stale_size"
	Panic         Cause = "panic"
)

// Causes lists every cause, so that each counter exists from the start.
var Causes = [...]Cause{HungMount, LabelLimit, Limit, Malformed, Panic, Permission, Read, ResourceLabel, StaleSize}

// OfRead returns the cause of a failure to read a file.
func OfRead(err error) Cause {
	if errors.Is(err, fs.ErrPermission) {
		return Permission
	}
	return Read
}

// quietPeriod is how long a failure must be absent before it is logged again.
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

// Record counts a failure. message is a constant that states the effect and the fix. err has the
// details, which are logged only for the first occurrence.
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

// RecordEach is like Record, but always logs. The caller must avoid repeats.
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
