// Package faults makes failures visible without flooding the log: each is counted by cause, and one
// that keeps recurring is logged only once.
package faults

import (
	"errors"
	"io/fs"
	"log/slog"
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

var causes = []Cause{HungMount, LabelLimit, Limit, Malformed, Panic, Permission, Read, ResourceLabel, StaleSize}

// Values implements [Enum].
func (Cause) Values() []Cause { return causes }

// OfRead returns the cause of a failure to read a file.
func OfRead(err error) Cause {
	if errors.Is(err, fs.ErrPermission) {
		return Permission
	}
	return Read
}

// Recorder counts the failures of container_exporter_errors_total. A process has one.
type Recorder = Counter[Cause]

// NewRecorder returns a recorder that logs to logger.
func NewRecorder(logger *slog.Logger) *Recorder { return NewCounter[Cause](logger) }
