package lifecycle

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// lastRun is the container's latest run, as the tracker has it.
func (w *world) lastRun() *Run { return w.tracker.View().Last(w.feeds[0].delivered) }

func expectKills(t *testing.T, got cgroupfs.Value, want uint64) {
	t.Helper()
	if got != cgroupfs.Known(want) {
		t.Errorf("the count of kills is %v, want %d", got, want)
	}
}

func TestSilentRuntimeIsAskedASecondAfterTheExit(t *testing.T) {
	for reportedAfter, want := range map[time.Duration][]time.Duration{
		time.Second - time.Millisecond: nil,
		2 * time.Second:                {time.Second},
		time.Hour:                      {time.Second, 5 * time.Second},
	} {
		inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
			w.exit(byItself, 1)
			exitedAt := time.Now()
			w.wake()
			w.pass(reportedAfter)
			w.deliverAll()
			w.pass(time.Hour)
			var got []time.Duration
			for len(w.doubts) > 0 {
				got = append(got, (<-w.doubts).Sub(exitedAt))
			}
			if !slices.Equal(got, want) {
				t.Errorf("with a report after %v, it was asked after %v, want %v", reportedAfter, got, want)
			}
		})
	}
}

func TestKillThatFollowsItsEventIsCounted(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.reportKill()
		w.deliverAll()
		w.kill(false)
		w.pass(time.Second)
		expectKills(t, w.lastRun().Kills(), 1)
	})
}

func TestKillsInSubCgroupsOutlastThem(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		for _, step := range []struct {
			below map[string]uint64
			want  uint64
		}{
			{map[string]uint64{"a": 2}, 2},
			{map[string]uint64{"b": 1}, 3},
			{map[string]uint64{"a": 0, "b": 2}, 4}, // The first has been made again.
		} {
			w.last().killsBelow.Store(&step.below)
			expectKills(t, w.tracker.Reread(w.lastRun()), step.want)
		}
	})
}

func TestSandboxCountsNoKillOnItsRuntimesWord(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.feeds[0].record.Labels = map[string]string{node.LabelPodName: "web", node.LabelContainerName: "POD"}
		w.reportKill()
		w.exit(byRequest, 137)
		w.last().removed.Store(true)
		w.deliverAll()
		expectKills(t, w.lastRun().Kills(), 0)
	})
}

func TestRunTakesWhatItsRuntimeAddsToItsExit(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.exit(byOOM, 137)
		w.last().removed.Store(true)
		w.deliverAll()
		w.publish(func(_ *feed, c *node.Container) {
			c.Exit = new(*c.Exit)
			c.Exit.OOMKilled = true
		})
		w.deliverAll()
		if exit := w.lastRun().Exit; !exit.OOMKilled {
			t.Errorf("the run's exit is %+v", exit)
		}
	})
}

func TestRestartIsANewRunThoughTheExitWasMissed(t *testing.T) {
	for _, hasCgroups := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(true, node.Containerd)
			if !hasCgroups {
				w.tracker = NewTracker(nil, nil)
			}
			var ids []RunID
			for range 2 {
				w.start()
				w.deliverAll()
				ids = append(ids, w.lastRun().ID)
			}
			if ids[0] == ids[1] {
				t.Errorf("with cgroups %v, both are run %d", hasCgroups, ids[0])
			}
		})
	}
}

func TestRunWhoseExitWasMissedIsNotDoubtedAfterALaterOne(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		wakeFirst := w.last().wake
		w.start()
		w.deliverAll()
		w.exit(byItself, 1)
		w.deliverAll()
		wakeFirst()
		w.pass(time.Minute)
		if len(w.doubts) > 0 {
			t.Error("the runtime was asked for an exit that it no longer has")
		}
	})
}

func TestTaskThatVanishesIsNoLongerWatched(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.publish(func(_ *feed, c *node.Container) { c.State, c.PID = node.Unknown, 0 })
		w.deliverAll()
		if w.last().wake != nil {
			t.Error("it is still watched")
		}
	})
}

func TestDockersLateExitKeepsTheFinalReading(t *testing.T) {
	inRunningWorld(t, node.Docker, func(t *testing.T, w *world) {
		w.kill(false)
		w.exit(byOOM, 137)
		w.wake()
		w.last().removed.Store(true)
		w.pass(20 * time.Second)
		exit := w.feeds[0].record.Exit
		exit.At, exit.StartedAt = time.Now(), time.Time{}
		w.deliverAll()
		expectReason(t, w, OOMKilled)
	})
}

func TestCgroupThatOutlivesItsRunIsCountedOnce(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.kill(true)
		w.exit(byOOM, 137)
		w.deliverAll()
		w.publish(func(_ *feed, c *node.Container) { c.State, c.PID = node.Running, 99 })
		w.deliverAll()
		if kills, _ := w.lastRun().Kills().Get(); kills != 0 {
			t.Errorf("the next run has %d kills", kills)
		}
	})
}

func TestRunWhoseStartWasMissedHasItsFinalReading(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.exit(byItself, 0)
		w.restartExporter()
		w.deliverAll()
		if cpu := w.lastRun().Final.CPU; cpu != cgroupfs.Known(w.last().cpu.Load()) {
			t.Errorf("its CPU time is %v", cpu)
		}
	})
}

func TestFailedStartIsNoRun(t *testing.T) {
	tracker := NewTracker(nil, nil)
	c := &node.Container{ID: "web", State: node.Exited, Exit: &node.Exit{Code: 127, At: time.Now(), NotStarted: true}}
	tracker.Changed(node.Change{After: c})
	if run := tracker.View().Last(c); run != nil {
		t.Errorf("got %+v", run)
	}
}

func TestRunSeenThroughContainerdGoesOnUnderDocker(t *testing.T) {
	tracker := NewTracker(nil, nil)
	first := &node.Container{Runtime: node.Containerd, Namespace: node.DockerNamespace, ID: "web", State: node.Running, PID: 7}
	tracker.Changed(node.Change{After: first})
	if tracker.View().Last(&node.Container{Runtime: node.Docker, ID: "web"}) == nil {
		t.Error("Docker's record of it has no run")
	}
}

func TestEndedRunsAreBoundedForEachUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := NewTracker(nil, nil)
		runOnce := func(namespace, id string) *node.Container {
			time.Sleep(time.Millisecond)
			c := &node.Container{Namespace: namespace, ID: id, State: node.Exited, Exit: &node.Exit{At: time.Now()}}
			tracker.Changed(node.Change{After: c})
			tracker.Changed(node.Change{Before: c})
			return c
		}
		roots, oldest := runOnce("", "web"), runOnce("1000", "oldest")
		for i := range 1000 {
			runOnce("1000", fmt.Sprint(i))
		}
		time.Sleep(time.Second)
		view := tracker.View()
		if len(view.Ended()) != 1001 || view.Last(roots) == nil || view.Last(oldest) != nil {
			t.Errorf("%d runs are kept; root's is %v, and the user's oldest %v", len(view.Ended()), view.Last(roots), view.Last(oldest))
		}
	})
}
