package podman

import (
	"testing"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

func TestOnlyTheLatestToEndAreFollowed(t *testing.T) {
	f := newFake(t)
	limit := node.MaxEnded
	if f.user.UID != 0 {
		limit = follow.MaxUserContainers / 2
	}
	began := time.Now().Add(-24 * time.Hour).Truncate(time.Second)
	addExited := func(id string, createdAt, finishedAt time.Time) {
		f.containers[id] = &fakeContainer{details: details{
			Name: "my-" + id, Created: createdAt, State: &state{Status: "exited", StartedAt: createdAt, FinishedAt: finishedAt},
		}}
	}
	for i := range sourcetest.TooMany {
		at := began.Add(time.Duration(i) * time.Second)
		addExited(idOf(i), at, at)
	}
	crashed, web := idOf(sourcetest.TooMany), idOf(sourcetest.TooMany+1)
	addExited(crashed, began.Add(-time.Hour), time.Now())
	f.create(web, "web")
	f.containers[web].Created = began.Add(-time.Hour)
	f.serve()
	run, watcher := f.follow(false)
	run.AwaitExactly(t, append(sourcetest.Latest(limit-1, idOf), crashed)...)
	if len(run.History(idOf(0))) > 0 {
		t.Error("a container past the limit was read")
	}

	f.start(web)
	watcher.Rescan()
	run.Await(t, web, sourcetest.In(node.Running))
	f.exit(web, 3)
	watcher.Rescan()
	run.ListAgain(t)
	run.AwaitExactly(t, append(sourcetest.Latest(limit-2, idOf), crashed, web)...)
}
