package disk

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// sleeper returns a job of that many steps, and a count of those that it has taken.
func sleeper(steps int64, each time.Duration) (*job, *atomic.Int64) {
	var taken atomic.Int64
	return &job{finish: func(time.Duration) {}, step: func(*[maxDepth + 1]kernelfile.Buffer) bool {
		time.Sleep(each)
		return taken.Add(1) == steps
	}}, &taken
}

func startScheduler(t *testing.T) *scheduler {
	s := newScheduler(func(err error) { t.Error(err) })
	t.Cleanup(func() {
		s.stop()
		time.Sleep(time.Hour) // The steps under way end.
	})
	return s
}

func TestWalksTakeAHundredthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScheduler(t)
		first, firstSteps := sleeper(-1, stepLength)
		second, secondSteps := sleeper(-1, stepLength)
		s.add("sda", first)
		s.add("sdb", second)
		time.Sleep(time.Hour)
		busy, allowed := time.Duration(firstSteps.Load()+secondSteps.Load())*stepLength, time.Hour/100+maxBurst
		if (busy - allowed).Abs() > 3*stepLength {
			t.Errorf("busy for %v of an hour, want %v", busy, allowed)
		}
	})
}

func TestNeitherALargeTreeNorASlowDiskDelaysOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScheduler(t)
		large, _ := sleeper(-1, stepLength)
		slow, _ := sleeper(-1, 10*time.Minute)
		s.add("sda", large)
		s.add("slow", slow)
		for range 30 {
			small, steps := sleeper(1, time.Millisecond)
			s.add("sda", small)
			if time.Sleep(time.Minute); steps.Load() != 1 {
				t.Fatal("a small tree was not measured within a minute")
			}
		}
	})
}

func TestWalksHaveIdleIOPriority(t *testing.T) {
	s, class := newScheduler(func(err error) { t.Error(err) }), make(chan uintptr, 1)
	defer s.stop()
	s.add("sda", &job{finish: func(time.Duration) {}, step: func(*[maxDepth + 1]kernelfile.Buffer) bool {
		priority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, 1, 0, 0)
		class <- priority >> 13
		return true
	}})
	if got := <-class; got != 3 {
		t.Errorf("the class is %d", got)
	}
}
