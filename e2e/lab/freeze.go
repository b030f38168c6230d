package lab

import (
	"fmt"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// Freeze stops a process with SIGSTOP, and waits until none of its threads runs. thaw lets it
// go on. It may be called more than once, and is called when the test ends.
func Freeze(tb testing.TB, pid int) (thaw func()) {
	tb.Helper()
	must(tb, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() {
		_ = syscall.Kill(pid, syscall.SIGCONT) // It fails only if the process is gone.
	})
	tb.Cleanup(thaw)
	awaitStopped(tb, pid)
	return thaw
}

// awaitStopped is needed because a signal takes effect only when each thread next runs.
func awaitStopped(tb testing.TB, pid int) {
	tb.Helper()
	Eventually(tb, func() error {
		threads, err := procfs.AllThreads(pid)
		if err != nil {
			return err
		}
		for _, thread := range threads {
			stat, err := thread.Stat()
			if err != nil {
				return err
			}
			if stat.State != "T" {
				return fmt.Errorf("thread %d of %s is in state %s", thread.PID, stat.Comm, stat.State)
			}
		}
		return nil
	})
}
