package containerd

import (
	"maps"
	"slices"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

var clockErrors = []time.Duration{0, -time.Hour, time.Hour}

func underEachClock(t *testing.T, test func(t *testing.T, clockError time.Duration)) {
	t.Helper()
	for _, clockError := range clockErrors {
		t.Run(clockError.String(), func(t *testing.T) { test(t, clockError) })
	}
}

// toldRun is what a source has said of one run. Code is nil without an exit.
type toldRun struct {
	PID  int
	Code *int
}

// runsOf returns the runs of the present container with a key, in order.
func runsOf(run *sourcetest.Run, key node.Key) []toldRun {
	byNumber := map[node.RunNumber]toldRun{}
	for _, event := range run.Events() {
		switch event := event.(type) {
		case node.RunStarted:
			if event.Key == key {
				byNumber[event.Run] = toldRun{PID: event.PID, Code: byNumber[event.Run].Code}
			}
		case node.RunExited:
			if event.Key == key {
				byNumber[event.Run] = toldRun{PID: byNumber[event.Run].PID, Code: &event.Exit.Code}
			}
		case node.Removed:
			if event.Key == key {
				clear(byNumber)
			}
		}
	}
	var runs []toldRun
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		runs = append(runs, byNumber[number])
	}
	return runs
}

func pidsOf(runs []toldRun) []int {
	var pids []int
	for _, r := range runs {
		pids = append(pids, r.PID)
	}
	return pids
}

func expectPIDs(t *testing.T, run *sourcetest.Run, key node.Key, want ...int) {
	t.Helper()
	if got := pidsOf(runsOf(run, key)); !slices.Equal(got, want) {
		t.Errorf("its runs have the pids %v, want %v", got, want)
	}
}

func exitedWith(code int) func(sourcetest.Container) bool {
	return func(c sourcetest.Container) bool { return c.State == node.Exited && c.Exit.Code == code }
}

func TestRestartedContainerShowsItsLastExitWhenTheClockIsSet(t *testing.T) {
	underEachClock(t, func(t *testing.T, clockError time.Duration) {
		f, run := running(t)
		first := f.exit(web, 137)
		f.deleteTask(web)
		f.start(web)
		f.setClock(clockError)
		last := f.exit(web, 3)
		f.deleteTask(web)
		run.AwaitExits(t, "web", node.Exit{Code: 137, At: first}, node.Exit{Code: 3, At: last})
		if c := run.Await(t, webName, exitedWith(3)); c.Restarts != 1 {
			t.Errorf("it has %d restarts", c.Restarts)
		}
	})
}

func TestReadThatOvertakesAWholeRun(t *testing.T) {
	underEachClock(t, func(t *testing.T, clockError time.Duration) {
		f, run := running(t)
		f.setClock(clockError)
		f.events.Hold()
		first := f.exit(web, 1)
		f.deleteTask(web)
		f.start(web)
		f.oom(web)
		second := f.exit(web, 137)
		f.deleteTask(web)
		f.start(web)
		run.ListAgain(t)
		run.Await(t, webName, func(c sourcetest.Container) bool { return c.PID == 3 })
		f.events.Release(nil)
		third := f.exit(web, 3)
		run.AwaitExits(t, "web", node.Exit{Code: 1, At: first}, node.Exit{Code: 137, At: second, OOMKilled: true}, node.Exit{Code: 3, At: third})
		expectPIDs(t, run, web, 1, 2, 3)
		if c := run.Await(t, webName, exitedWith(3)); c.Restarts != 2 {
			t.Errorf("it has %d restarts", c.Restarts)
		}
	})
}

func TestRunFollowsOneWhoseEventsWereAllLost(t *testing.T) {
	f, run := running(t)
	f.hang("Tasks/Get") // So that the events alone tell.
	f.events.Hold()
	f.exit(web, 1)
	f.deleteTask(web)
	f.events.Lose()
	f.start(web)
	f.exit(web, 3)
	run.Await(t, webName, exitedWith(3))
	expectPIDs(t, run, web, 1, 2)
}

func TestPIDThatIsGivenAgainIsAnotherRun(t *testing.T) {
	f, run := running(t)
	f.hang("Tasks/Get")
	first := f.exit(web, 1)
	f.deleteTask(web)
	f.do(func() { f.lastPID = 0 })
	f.start(web)
	second := f.exit(web, 2)
	run.AwaitExits(t, "web", node.Exit{Code: 1, At: first}, node.Exit{Code: 2, At: second})
}

func TestLateExitIsNotThatOfALaterContainerWithTheSameID(t *testing.T) {
	f, run := running(t)
	f.events.Hold()
	f.exit(web, 1)
	f.deleteTask(web)
	f.remove(web)
	f.create(web)
	f.start(web)
	f.exit(web, 3)
	f.events.Release(fromDaemon)
	run.Await(t, webName, exitedWith(3))
	expectPIDs(t, run, web, 2)
}

func TestContainerThatIsListedBeforeItsEventsHasOneRun(t *testing.T) {
	f := newFake(t)
	run := f.follow(t)
	f.events.Hold()
	f.create(web)
	f.start(web)
	first := f.exit(web, 1)
	run.ListAgain(t)
	run.Await(t, webName, exitedWith(1))
	f.events.Release(nil)
	f.deleteTask(web)
	f.start(web)
	second := f.exit(web, 2)
	run.AwaitExits(t, "web", node.Exit{Code: 1, At: first}, node.Exit{Code: 2, At: second})
}

func TestCRIsStatusAndTheEventsTellOfOneRun(t *testing.T) {
	f := newFake(t)
	f.create(app, byCRI("", ""))
	run := f.follow(t)
	f.events.Hold()
	f.start(app)
	at := f.exit(app, 137)
	f.oom(app)
	f.deleteTask(app)
	status := criStatus(cri.ContainerState_CONTAINER_EXITED)
	status.ExitCode, status.StartedAt, status.FinishedAt = 137, at.UnixNano(), at.UnixNano()
	f.setStatus("app", status)
	run.ListAgain(t)
	run.Await(t, appName, exitedWith(137))
	f.events.Release(nil)
	run.AwaitExits(t, "app", node.Exit{Code: 137, At: at, OOMKilled: true})
	expectPIDs(t, run, app, 1)
}
