package containerd

import (
	"fmt"
	"testing"

	"container_exporter/internal/source/sourcetest"
	"container_exporter/inventory"
)

func TestOnlyTheLatestToEndAreFollowed(t *testing.T) {
	job := func(i int) inventory.Key { return keyOf("default", fmt.Sprint("job", i)) }
	jobName := func(i int) string { return "default/" + job(i).ID }
	web, crashed := keyOf("default", "web"), keyOf("k8s.io", "crashed")
	f := newFake(t)
	for _, key := range []inventory.Key{web, crashed} {
		f.create(key)
		f.start(key)
	}
	for i := range sourcetest.TooMany {
		f.create(job(i))
	}
	f.exit(crashed, 3)
	run := f.follow(t)
	expect := func(jobs int, others ...string) {
		t.Helper()
		run.AwaitExactly(t, append(sourcetest.Latest(jobs, jobName), append(others, "default/web", "k8s.io/crashed")...)...)
	}
	expect(inventory.MaxEnded - 1)
	run.ListAgain(t)
	if len(run.History(job(0).ID)) > 0 {
		t.Error("a container past the limit was read")
	}

	// One that was left out starts, with its events and without them.
	f.start(job(0))
	run.Await(t, jobName(0), sourcetest.In(inventory.Running))
	f.events.Hold()
	f.start(job(1))
	f.events.Lose()
	run.ListAgain(t)
	run.Await(t, jobName(1), sourcetest.In(inventory.Running))

	// Once its task is deleted only we know when it ended, and a new connection must too.
	f.exit(job(0), 3)
	f.deleteTask(job(0))
	run.Await(t, jobName(0), sourcetest.In(inventory.Exited))
	run.ListAgain(t)
	expect(inventory.MaxEnded-2, jobName(0), jobName(1))
	f.events.Hold()
	f.remove(job(sourcetest.TooMany - 1))
	f.events.Cut()
	run.AwaitGone(t, jobName(sourcetest.TooMany-1))
	run.Await(t, jobName(0), sourcetest.In(inventory.Exited))
}
