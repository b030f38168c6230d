package containerd

import (
	"testing"
	"time"

	"github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/api/types/task"
	"google.golang.org/protobuf/types/known/timestamppb"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

func running(t *testing.T) (*fake, *sourcetest.Run) {
	t.Helper()
	f := newFake(t)
	f.create(web)
	f.start(web)
	return f, f.follow(t)
}

func TestPauseShows(t *testing.T) {
	f, run := running(t)
	f.do(func() {
		f.tasks[web].Status = task.Status_PAUSED
		f.publish(web.Namespace, topicTaskPaused, &events.TaskPaused{ContainerID: web.ID})
	})
	run.Await(t, webName, func(c node.Container) bool { return c.Paused && c.State == node.Running })
	f.do(func() {
		f.tasks[web].Status = task.Status_RUNNING
		f.publish(web.Namespace, topicTaskResumed, &events.TaskResumed{ContainerID: web.ID})
	})
	run.Await(t, webName, func(c node.Container) bool { return !c.Paused })
}

func TestOOMEventExplainsOnlyAnExitJustBeforeIt(t *testing.T) {
	for delay, want := range map[time.Duration]bool{4 * time.Second: true, 5 * time.Second: false} {
		f, run := running(t)
		f.exit(web, 137)
		f.do(func() { f.clock = f.clock.Add(delay) })
		f.oom(web)
		if c := run.Await(t, webName, func(c node.Container) bool { return !c.OOMAt.IsZero() }); c.Exit.OOMKilled != want {
			t.Errorf("with an event after %v, the exit is %+v", delay, c.Exit)
		}
	}
}

func TestEachRunHasItsOwnStartAndOOMKill(t *testing.T) {
	f, run := running(t)
	f.do(func() { f.hung["Tasks/Get"] = true }) // So that the events alone tell.
	f.oom(web)
	first := f.exit(web, 137)
	f.deleteTask(web)
	f.start(web)
	startedAt := f.clock
	second := f.exit(web, 137)
	run.AwaitExits(t, "web", node.Exit{Code: 137, At: first, OOMKilled: true}, node.Exit{Code: 137, At: second})
	run.Await(t, webName, func(c node.Container) bool { return c.Exit != nil && c.Exit.StartedAt.Equal(startedAt) })
}

func TestShimThatDiesEndsItsTask(t *testing.T) {
	f, run := running(t)
	f.do(func() {
		delete(f.tasks, web)
		f.publish(web.Namespace, topicTaskExit, &events.TaskExit{ContainerID: web.ID, ID: web.ID, ExitStatus: 137, ExitedAt: timestamppb.New(f.clock)})
	})
	run.Await(t, webName, func(c node.Container) bool { return c.State == node.Exited && c.Exit.Code == 137 })
}
