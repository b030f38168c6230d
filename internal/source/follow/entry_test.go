package follow

import (
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

func TestEachChangeGivesItsEvents(t *testing.T) {
	s := newRecorded(t, host.User{})
	e := s.Add(webKey)
	started, oom, ended := time.Unix(1, 0), time.Unix(2, 0), time.Unix(3, 0)
	// Each parse of such an offset makes another time.Location.
	killed := func() *node.Exit { return &node.Exit{Code: 137, At: ended.In(time.FixedZone("", 5*3600+1800))} }
	var first *Run
	for _, step := range []struct {
		name   string
		change func()
		want   []node.Event
	}{
		{"created", func() { e.State = node.Created }, []node.Event{webIs(node.Created)}},
		{"nothing", func() {}, nil},
		{"a run begins", func() { first = e.BeginRun() }, []node.Event{node.RunStarted{Key: webKey, Run: nth(1)}}},
		{"its process", func() { first.PID = 7 }, []node.Event{node.RunStarted{Key: webKey, Run: nth(1), PID: 7}}},
		{"it runs", func() {
			first.StartedAt = started
			e.State = node.Running
		}, []node.Event{webIs(node.Running), node.RunStarted{Key: webKey, Run: nth(1), PID: 7, At: started}}},
		{"the same start in another zone", func() { first.StartedAt = started.UTC() }, nil},
		{"it is killed", func() {
			first.Exit = killed()
			first.OOMAt = oom
			e.State = node.Exited
		}, []node.Event{webIs(node.Exited), node.OOMKilled{Key: webKey, Run: nth(1), At: oom}, node.RunExited{Key: webKey, Run: nth(1), Exit: killed()}}},
		{"the same exit is read", func() { first.Exit = killed() }, nil},
		{"two runs begin", func() {
			e.BeginRun().Exit = &node.Exit{Code: 3}
			e.BeginRun().PID = 9
		}, []node.Event{
			node.RunStarted{Key: webKey, Run: nth(2)},
			node.RunExited{Key: webKey, Run: nth(2), Exit: &node.Exit{Code: 3}},
			node.RunStarted{Key: webKey, Run: nth(3), PID: 9},
		}},
		{"late word of the first exit", func() { first.AmendExit(func(exit *node.Exit) { exit.Requested = true }) }, []node.Event{
			node.RunExited{Key: webKey, Run: nth(1), Exit: &node.Exit{Code: 137, At: ended, Requested: true}},
		}},
		{"late word of a kill", func() { first.OOMAt = ended }, []node.Event{node.OOMKilled{Key: webKey, Run: nth(1), At: ended}}},
	} {
		step.change()
		s.Publish(e)
		s.expect(step.name, step.want...)
	}
}

func TestWhatWasSentNeverChanges(t *testing.T) {
	s := newRecorded(t, host.User{})
	e := s.Add(webKey)
	e.State = node.Exited
	r := e.BeginRun()
	r.Exit = &node.Exit{Code: 3}
	s.Publish(e)
	e.State = node.Restarting
	r.AmendExit(func(exit *node.Exit) { exit.Code = 4 })
	s.expect("after the entry changed",
		webIs(node.Exited), node.RunStarted{Key: webKey, Run: nth(1)}, node.RunExited{Key: webKey, Run: nth(1), Exit: &node.Exit{Code: 3}})
}

func TestFindingRuns(t *testing.T) {
	var e Entry
	expect := func(when string, last, live, ended *Run) {
		t.Helper()
		if e.LastRun() != last || e.LiveRun() != live || e.LastEnded() != ended {
			t.Errorf("%s: the last is %+v, the live one %+v, and the last to end %+v", when, e.LastRun(), e.LiveRun(), e.LastEnded())
		}
	}
	expect("with none", nil, nil, nil)
	first := e.BeginRun()
	expect("while it runs", first, first, nil)
	first.Exit = &node.Exit{}
	expect("after its exit", first, nil, first)
	missed := e.BeginRun()
	expect("after a restart", missed, missed, first)
	third := e.BeginRun()
	third.Exit = &node.Exit{}
	expect("after an exit was missed", third, nil, third)
}

func TestOnlyTheLastRunsAreKeptAndTheirNumbersGoOn(t *testing.T) {
	s := newRecorded(t, host.User{})
	e := s.Add(webKey)
	s.Publish(e)
	s.take()
	const runs = 3 * maxRuns
	for pid := 1; pid <= runs; pid++ {
		e.BeginRun().PID = pid
		s.Publish(e)
		s.expect("a further run", node.RunStarted{Key: webKey, Run: nth(pid), PID: pid})
	}
	for pid, want := range map[int]bool{runs - maxRuns: false, runs - maxRuns + 1: true} {
		if isKept := e.FindRun(func(r *Run) bool { return r.PID == pid }) != nil; isKept != want {
			t.Errorf("run %d of %d is kept: %v", pid, runs, isKept)
		}
	}
}

func TestAMissingContainersEventsHaveASecondToCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e Entry
		e.NoteMissing()
		time.Sleep(time.Second - time.Nanosecond)
		if e.NoteMissing() {
			t.Error("it is overdue early")
		}
		time.Sleep(time.Nanosecond)
		if !e.NoteMissing() {
			t.Error("it is not overdue after a second")
		}
		e.NoteFound()
		if e.NoteMissing() {
			t.Error("it is still overdue after it was found")
		}
	})
}

// nth is the number of the nth run that has begun.
func nth(n int) node.RunNumber { return node.RunNumber(n) * runSpacing }

func TestInsertedRunsComeInOrderBeforeTheLaterOne(t *testing.T) {
	s := newRecorded(t, host.User{})
	e := s.Add(webKey)
	e.BeginRun()
	later := e.BeginRun()
	s.Publish(e)
	s.take()
	e.InsertRunBefore(later).PID = 7
	e.InsertRunBefore(later).PID = 8
	s.Publish(e)
	s.expect("inserted", node.RunStarted{Key: webKey, Run: nth(1) + 1, PID: 7}, node.RunStarted{Key: webKey, Run: nth(1) + 2, PID: 8})
	if e.LastRun() != later {
		t.Errorf("the last run is %+v", e.LastRun())
	}
}
