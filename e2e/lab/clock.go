package lab

import (
	"syscall"
	"testing"
	"time"
)

// StepClock moves the guest's wall clock, and moves it back when the test ends. The guest runs one
// test at a time, so no other sees the step. Anywhere else it fails the test: a sandbox has the host's clock.
func StepClock(tb testing.TB, step time.Duration) {
	tb.Helper()
	if !InGuest() {
		tb.Fatal("only the guest has a clock of its own: run this test with lab.Node{On: lab.Guest}")
	}
	must(tb, stepClock(step))
	tb.Cleanup(func() { must(tb, stepClock(-step)) })
}

func stepClock(step time.Duration) error {
	to := syscall.NsecToTimeval(time.Now().Add(step).UnixNano())
	return syscall.Settimeofday(&to)
}
