package background

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

const stepLength = 20 * time.Millisecond

// sleeper returns a job of that many steps, and a count of those that it has taken.
func sleeper(queue string, steps int64, each time.Duration) (*job, *atomic.Int64) {
	var taken atomic.Int64
	step := func(context.Context) bool {
		time.Sleep(each)
		return taken.Add(1) == steps
	}
	return &job{finish: func(time.Duration) {}, Work: Work{Queue: queue, Step: step}}, &taken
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
		first, firstSteps := sleeper("sda", -1, stepLength)
		second, secondSteps := sleeper("sdb", -1, stepLength)
		s.add(first)
		s.add(second)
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
		large, _ := sleeper("sda", -1, stepLength)
		slow, _ := sleeper("slow", -1, 10*time.Minute)
		s.add(large)
		s.add(slow)
		for range 30 {
			small, steps := sleeper("sda", 1, time.Millisecond)
			s.add(small)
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
		walk, walked := sleeper("sda", -1, stepLength)
		count, counted := sleeper("", -1, stepLength)
		disks.add(walk)
		proc.add(count)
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
		tree, _ := sleeper("sda", int64(10*time.Second/stepLength), stepLength)
		size.MeasureInSteps(startScheduler(t), tree.Work, func() (int, bool) { return 1, true })
		time.Sleep(time.Hour)
		finished := size.Last().FinishedAt
		if size.Due(finished.Add(16*time.Minute), MinInterval) || !size.Due(finished.Add(17*time.Minute), MinInterval) {
			t.Errorf("it rests for %v", size.rest)
		}
	})
}

func TestWalksHaveIdleIOPriority(t *testing.T) {
	s, class := NewDiskScheduler(func(err error) { t.Error(err) }), make(chan uintptr, 1)
	defer s.Stop()
	s.add(&job{finish: func(time.Duration) {}, Work: Work{Step: func(context.Context) bool {
		priority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, 1, 0, 0)
		class <- priority >> 13
		return true
	}}})
	if got := <-class; got != 3 {
		t.Errorf("the class is %d", got)
	}
}

// The small ones alone ask for more than the budget.
func TestManySmallJobsStarveNoLargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScheduler(t)
		small := make([]Measurement[int], 1000)
		var large Measurement[int]
		measureIfDue := func(m *Measurement[int], steps int64, each time.Duration) {
			if m.Due(time.Now(), MinInterval) {
				j, _ := sleeper("sda", steps, each)
				m.MeasureInSteps(s, j.Work, func() (int, bool) { return 1, true })
			}
		}
		for range 240 {
			for i := range small {
				measureIfDue(&small[i], 1, time.Millisecond)
			}
			measureIfDue(&large, 25, stepLength)
			time.Sleep(15 * time.Second)
		}
		for _, m := range []*Measurement[int]{&large, &small[0], &small[len(small)-1]} {
			if age := time.Since(m.Last().FinishedAt); age > 10*time.Minute {
				t.Errorf("one was last measured %v ago", age)
			}
		}
	})
}

// Each is a volume of 20,000 files on a machine that is so busy that a file takes 20 µs.
func TestExemptJobsNeitherWaitForTheBudgetNorSpendIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startScheduler(t)
		endless, budgeted := sleeper("sda", -1, stepLength)
		s.add(endless)
		time.Sleep(time.Minute)
		before := budgeted.Load()
		var steps []*atomic.Int64
		for range 100 {
			j, taken := sleeper("sda", 20, stepLength)
			j.IsExempt = true
			s.add(j)
			steps = append(steps, taken)
		}
		time.Sleep(8 * time.Minute)
		if i := slices.IndexFunc(steps, func(taken *atomic.Int64) bool { return taken.Load() < 20 }); i >= 0 {
			t.Errorf("job %d has had %d steps of 20", i, steps[i].Load())
		}
		if busy, want := time.Duration(budgeted.Load()-before)*stepLength, 8*time.Minute/100; (busy - want).Abs() > 3*stepLength {
			t.Errorf("the other job had %v, want %v", busy, want)
		}
	})
}

func TestSecondTryToUnmountFindsNoStep(t *testing.T) {
	for _, each := range []time.Duration{stepLength, stepLength - time.Millisecond, time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var isInStep atomic.Bool
			startScheduler(t).add(&job{Work: Work{IsExempt: true, Step: func(context.Context) bool {
				isInStep.Store(true)
				time.Sleep(each)
				isInStep.Store(false)
				return false
			}}})
			failed := 0
			for range 1000 {
				if time.Sleep(7 * time.Millisecond); !isInStep.Load() {
					continue
				}
				failed++
				if time.Sleep(100 * time.Millisecond); isInStep.Load() {
					t.Fatalf("with steps of %v, two tries 0.1 s apart both met one", each)
				}
			}
			if failed == 0 {
				t.Error("no first try met a step")
			}
		})
	}
}
