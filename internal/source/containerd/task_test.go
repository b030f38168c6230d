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
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.Paused && c.State == node.Running })
	f.do(func() {
		f.tasks[web].Status = task.Status_RUNNING
		f.publish(web.Namespace, topicTaskResumed, &events.TaskResumed{ContainerID: web.ID})
	})
	run.Await(t, webName, func(c sourcetest.Container) bool { return !c.Paused })
}

func TestOOMEventAfterAnExitIsOfThatRun(t *testing.T) {
	underEachClock(t, func(t *testing.T, clockError time.Duration) {
		f, run := running(t)
		first := f.exit(web, 137)
		f.deleteTask(web)
		f.setClock(clockError)
		f.oom(web)
		f.start(web)
		second := f.exit(web, 137)
		run.AwaitExits(t, "web", node.Exit{Code: 137, At: first, OOMKilled: true}, node.Exit{Code: 137, At: second})
	})
}

func TestTaskThatVanishesEndsItsRun(t *testing.T) {
	for name, begin := range map[string]func(*fake, node.Key){"created": (*fake).createTask, "running": (*fake).start} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.create(web)
			begin(f, web)
			run := f.follow(t)
			run.Await(t, webName, func(c sourcetest.Container) bool { return c.PID == 1 })
			f.do(func() { delete(f.tasks, web) })
			run.ListAgain(t)
			run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Unknown && c.PID == 0 && c.Exit == nil })
		})
	}
}

func TestPIDComesWithTheTasksCreation(t *testing.T) {
	f := newFake(t)
	f.create(web)
	run := f.follow(t)
	f.hang("Tasks/Get")
	f.hang("Containers/Get")
	f.createTask(web)
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Created && c.PID == 1 })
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
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.Exit != nil && c.Exit.StartedAt.Equal(startedAt) })
}

func TestShimThatDiesEndsItsTask(t *testing.T) {
	f, run := running(t)
	f.do(func() {
		delete(f.tasks, web)
		f.publish(web.Namespace, topicTaskExit, &events.TaskExit{ContainerID: web.ID, ID: web.ID, ExitStatus: 137, ExitedAt: timestamppb.New(f.clock)})
	})
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Exited && c.Exit.Code == 137 })
}
