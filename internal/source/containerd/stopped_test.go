package containerd

import (
	"fmt"
	"testing"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

func TestOnlyTheLatestToEndAreFollowed(t *testing.T) {
	job := func(i int) node.Key { return keyOf("default", fmt.Sprint("job", i)) }
	jobName := func(i int) string { return "default/" + job(i).ID }
	web, crashed := keyOf("default", "web"), keyOf("k8s.io", "crashed")
	f := newFake(t)
	for _, key := range []node.Key{web, crashed} {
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
	expect(node.MaxEnded - 1)
	run.ListAgain(t)
	if len(run.History(job(0).ID)) > 0 {
		t.Error("a container past the limit was read")
	}

	// One that was left out starts, with its events and without them.
	f.start(job(0))
	run.Await(t, jobName(0), sourcetest.In(node.Running))
	f.events.Hold()
	f.start(job(1))
	f.events.Lose()
	run.ListAgain(t)
	run.Await(t, jobName(1), sourcetest.In(node.Running))

	// Once its task is deleted only we know when it ended, and a new connection must too.
	f.exit(job(0), 3)
	f.deleteTask(job(0))
	run.Await(t, jobName(0), sourcetest.In(node.Exited))
	run.ListAgain(t)
	expect(node.MaxEnded-2, jobName(0), jobName(1))
	f.events.Hold()
	f.remove(job(sourcetest.TooMany - 1))
	f.events.Cut()
	run.AwaitGone(t, jobName(sourcetest.TooMany-1))
	run.Await(t, jobName(0), sourcetest.In(node.Exited))
}
