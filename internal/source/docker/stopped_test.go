package docker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

func jobID(i int) string { return fmt.Sprint("job", i) }

// addExited adds a container that ended before the daemon's log of events begins.
func (f *fake) addExited(id string, createdAgo, endedAgo time.Duration) {
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339Nano) }
	f.containers[id] = &container.InspectResponse{
		ID: id, Name: "/my-" + id, Created: ago(createdAgo), Config: &container.Config{Image: appTag}, HostConfig: &container.HostConfig{},
		State: &container.State{Status: container.StateExited, StartedAt: ago(createdAgo), FinishedAt: ago(endedAgo)},
	}
}

// newCrowdedFake has too many jobs that have ended, and "web", which is older and runs.
func newCrowdedFake(t *testing.T) *fake {
	f := newFake(t)
	for i := range sourcetest.TooMany {
		age := time.Hour + time.Duration(sourcetest.TooMany-i)*time.Minute
		f.addExited(jobID(i), age+time.Second, age)
	}
	f.addExited("web", 9000*time.Hour, 9000*time.Hour)
	f.start("web")
	return f
}

func withLatestJobs(count int, others ...string) []string {
	return append(sourcetest.Latest(count, jobID), others...)
}

func (f *fake) expectLists(t *testing.T, want int) {
	t.Helper()
	f.do(func() {
		if f.lists != want {
			t.Errorf("%d listings, want %d", f.lists, want)
		}
	})
}

func TestOnlyTheLatestToEndAreRead(t *testing.T) {
	f := newCrowdedFake(t)
	for _, id := range []string{"crashed", "paused", "restarting"} {
		f.addExited(id, 9000*time.Hour, 9000*time.Hour)
	}
	f.addExited("crashed", 9000*time.Hour, time.Minute)
	*f.containers["paused"].State = container.State{Status: container.StatePaused, Running: true, Paused: true}
	*f.containers["restarting"].State = container.State{Status: container.StateRestarting, Running: true, Restarting: true}

	want := withLatestJobs(node.MaxEnded-1, "web", "crashed", "paused", "restarting")
	f.follow(t).AwaitExactly(t, want...)
	f.do(func() {
		if i := slices.IndexFunc(f.inspected, func(id string) bool { return !slices.Contains(want, id) }); i >= 0 {
			t.Errorf("%s was inspected", f.inspected[i])
		}
	})
}

func TestEventsAloneKeepTheLatestToEnd(t *testing.T) {
	f := newCrowdedFake(t)
	run := f.follow(t)
	run.AwaitExactly(t, withLatestJobs(node.MaxEnded, "web")...)

	f.start(jobID(0))
	run.Await(t, jobID(0), func(c sourcetest.Container) bool { return c.State == node.Running && c.Name == "my-job0" })
	f.die(jobID(0), 3, false)
	f.die("web", 3, false)
	run.AwaitExactly(t, withLatestJobs(node.MaxEnded-2, "web", jobID(0))...)

	f.do(func() {
		f.containers[jobID(1)].State.Error = "port is already allocated"
		f.logEvent(events.Message{
			Type: events.NetworkEventType, Action: events.ActionConnect, TimeNano: time.Now().UnixNano(),
			Actor: events.Actor{Attributes: map[string]string{"container": jobID(1)}},
		})
	})
	run.AwaitExactly(t, withLatestJobs(node.MaxEnded-3, "web", jobID(0), jobID(1))...)
	f.expectLists(t, 1)
}

func TestManyStoppedContainersAreSeldomListed(t *testing.T) {
	f := newCrowdedFake(t)
	run := f.follow(t)
	want := withLatestJobs(node.MaxEnded, "web")
	run.AwaitExactly(t, want...)
	f.oom("web") // An event that arrives is no reason to list.
	run.Await(t, "web", func(c sourcetest.Container) bool { return !c.OOMAt.IsZero() })

	const perListing = 100
	for range sourcetest.TooMany/perListing - 1 {
		run.ListAgain(t)
	}
	f.expectLists(t, 1)
	run.ListAgain(t)
	f.expectLists(t, 2)
	run.AwaitExactly(t, want...)
}

func TestLostEventsAreMendedAmongManyStopped(t *testing.T) {
	f := newCrowdedFake(t)
	run := f.follow(t)
	run.AwaitExactly(t, withLatestJobs(node.MaxEnded, "web")...)

	t.Run("the daemon's log has them", func(t *testing.T) {
		f.events.Hold()
		f.start(jobID(0))
		f.start(jobID(1))
		f.die(jobID(1), 3, false)
		f.events.Lose()
		run.ListAgain(t)
		run.AwaitExactly(t, withLatestJobs(node.MaxEnded-1, "web", jobID(0), jobID(1))...)
	})
	t.Run("a full buffer dropped them, and the log has moved on", func(t *testing.T) {
		const buffer, log = 1024, 256
		for range buffer - 1 {
			f.act("web", events.ActionUpdate, nil, nil)
		}
		f.oom("web")
		run.Await(t, "web", func(c sourcetest.Container) bool { return !c.OOMAt.IsZero() })
		f.events.Hold()
		f.start(jobID(2))
		for range log {
			f.act("web", events.ActionExecDie, nil, nil)
		}
		f.events.Lose()
		run.ListAgain(t)
		run.Await(t, jobID(2), sourcetest.In(node.Running))
	})
}
