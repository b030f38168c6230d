package background

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

const stepLength = 20 * time.Millisecond

// sleeper returns a job of that many steps, and a count of those that it has taken.
func sleeper(steps int64, each time.Duration) (*job, *atomic.Int64) {
	var taken atomic.Int64
	return &job{finish: func(time.Duration) {}, step: func(context.Context) bool {
		time.Sleep(each)
		return taken.Add(1) == steps
	}}, &taken
}

func startScheduler(t *testing.T) *Scheduler {
	s := NewDiskScheduler(func(err error) { t.Error(err) })
	t.Cleanup(func() {
		s.Stop()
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
		busy, allowed := time.Duration(firstSteps.Load()+secondSteps.Load())*stepLength, time.Hour/100+3*time.Second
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

func TestWalksAndCountsEachGetTheirOwnShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disks, proc := startScheduler(t), NewProcScheduler()
		defer proc.Stop()
		walk, walked := sleeper(-1, stepLength)
		count, counted := sleeper(-1, stepLength)
		disks.add("sda", walk)
		proc.add("", count)
		time.Sleep(time.Hour)
		for steps, want := range map[*atomic.Int64]time.Duration{walked: 39 * time.Second, counted: 12*time.Minute + 250*time.Millisecond} {
			if busy := time.Duration(steps.Load()) * stepLength; (busy - want).Abs() > 3*stepLength {
				t.Errorf("busy for %v of an hour, want %v", busy, want)
			}
		}
	})
}

func TestATreeOfTenSecondsIsWalkedEverySeventeenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var size Measurement[int]
		tree, _ := sleeper(int64(10*time.Second/stepLength), stepLength)
		size.MeasureInSteps(startScheduler(t), "sda", tree.step, func() (int, bool) { return 1, true })
		time.Sleep(time.Hour)
		finished := size.FinishedAt()
		if size.Due(finished.Add(16*time.Minute), MinInterval) || !size.Due(finished.Add(17*time.Minute), MinInterval) {
			t.Errorf("it rests for %v", size.rest)
		}
	})
}

func TestWalksHaveIdleIOPriority(t *testing.T) {
	s, class := NewDiskScheduler(func(err error) { t.Error(err) }), make(chan uintptr, 1)
	defer s.Stop()
	s.add("sda", &job{finish: func(time.Duration) {}, step: func(context.Context) bool {
		priority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, 1, 0, 0)
		class <- priority >> 13
		return true
	}})
	if got := <-class; got != 3 {
		t.Errorf("the class is %d", got)
	}
}
