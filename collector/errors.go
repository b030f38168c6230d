package collector

import (
	"errors"
	"fmt"
	"runtime/debug"

	"container_exporter/cgroupfs"
	"container_exporter/internal/faults"
)

var errPanic = errors.New("panic")

// catch returns the error of a step, or its panic as one.
func catch(what string, step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w while reading %q: %v\n%s", errPanic, what, cause, debug.Stack())
		}
	}()
	return step()
}

// runStep runs a step of a reading, and tells whether it got to its end. A panic costs what
// that step would have added, and no more.
func (s *scanner) runStep(r *reading, what string, step func()) bool {
	err := catch(what, func() error { step(); return nil })
	s.recordError(r, err)
	return err == nil
}

// recordError notes that a reading lacks what err kept from being read.
func (s *scanner) recordError(r *reading, err error) {
	switch {
	case err == nil:
		return
	case errors.Is(err, errPanic):
		s.faults.Record(faults.Panic, "Scrapes are incomplete: there is a bug", err)
	case errors.Is(err, cgroupfs.ErrLimit):
		s.faults.Record(faults.Limit, "Scrapes are incomplete: the node is past a limit", err)
	case errors.Is(err, cgroupfs.ErrMalformed):
		s.faults.Record(faults.Malformed, "Scrapes are incomplete: a file of the kernel is malformed", err)
	default:
		s.faults.Record(faults.OfRead(err), "Scrapes are incomplete: a file of the kernel cannot be read", err)
	}
	r.incomplete = true
}
