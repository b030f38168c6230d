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
func (r *reading) runStep(what string, step func()) bool {
	err := catch(what, func() error {
		step()
		return nil
	})
	r.fail(err)
	return err == nil
}

// fail notes that the reading lacks what err kept from being read. It ignores nil.
func (r *reading) fail(err error) {
	if err != nil {
		r.errs = append(r.errs, err)
		r.incomplete = true
	}
}

func recordError(recorder *faults.Recorder, err error) {
	switch {
	case errors.Is(err, errPanic):
		recorder.Record(faults.Panic, "Scrapes are incomplete: there is a bug", err)
	case errors.Is(err, cgroupfs.ErrLimit):
		recorder.Record(faults.Limit, "Scrapes are incomplete: the node is past a limit", err)
	case errors.Is(err, cgroupfs.ErrMalformed):
		recorder.Record(faults.Malformed, "Scrapes are incomplete: a file of the kernel is malformed", err)
	default:
		recorder.Record(faults.OfRead(err), "Scrapes are incomplete: a file of the kernel cannot be read", err)
	}
}
