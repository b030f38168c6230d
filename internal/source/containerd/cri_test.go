package containerd

import (
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

var app = keyOf("k8s.io", "app")

const appName = "k8s.io/app"

func criStatus(state cri.ContainerState) *cri.ContainerStatus {
	return &cri.ContainerStatus{State: state, Metadata: &cri.ContainerMetadata{Attempt: 4}}
}

func TestCRIAddsItsVerdictLate(t *testing.T) {
	f := newFake(t)
	f.create(app, byCRI("", ""))
	f.start(app)
	f.setStatus("app", criStatus(cri.ContainerState_CONTAINER_RUNNING))
	run := f.follow(t)
	if c := run.Containers()[appName]; c.Restarts != 4 || c.State != node.Running {
		t.Fatalf("listed as %+v", c)
	}

	at := f.exit(app, 137)
	f.deleteTask(app)
	run.AwaitExits(t, "app", node.Exit{Code: 137, At: at})
	status := criStatus(cri.ContainerState_CONTAINER_EXITED)
	status.ExitCode, status.Reason, status.FinishedAt = 137, "OOMKilled", at.Add(time.Second).UnixNano()
	status.StartedAt = at.Add(-time.Minute).UnixNano()
	f.setStatus("app", status)
	run.AwaitExits(t, "app", node.Exit{Code: 137, At: at, OOMKilled: true})
	f.follow(t).AwaitExits(t, "app", node.Exit{Code: 137, At: at.Add(time.Second), OOMKilled: true})
}

func TestAFailedStartHasNoEvent(t *testing.T) {
	f := newFake(t)
	f.setStatus("another", nil)
	run := f.follow(t)
	f.create(app, byCRI("", ""))
	run.Await(t, appName, sourcetest.In(node.Unknown))
	f.setStatus("app", criStatus(cri.ContainerState_CONTAINER_CREATED))
	run.Await(t, appName, sourcetest.In(node.Created))

	status := criStatus(cri.ContainerState_CONTAINER_EXITED)
	status.ExitCode, status.Message, status.FinishedAt = 128, "no such file", f.clock.UnixNano()
	want := node.Exit{Code: 128, At: f.clock, Message: "no such file", NotStarted: true}
	f.setStatus("app", status)
	run.AwaitExits(t, "app", want)
}

func TestPodsAreNamedWithoutCRI(t *testing.T) {
	t.Parallel()
	for name, hung := range map[string]bool{"off": false, "hung": true} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.do(func() { f.hung["RuntimeService/ContainerStatus"] = hung })
			f.create(app, byCRI("", ""))
			f.start(app)
			run := f.follow(t)
			if c := run.Containers()[appName]; c.State != node.Running {
				t.Fatalf("listed as %+v", c)
			}
			run.AwaitExits(t, "app", node.Exit{Code: 143, At: f.exit(app, 143)})
		})
	}
}

func TestOnlyTheTagThatAPodAskedForCounts(t *testing.T) {
	f := newFake(t)
	recorded, askedFor := follow.Image{Namespace: "k8s.io", Name: appTag}, follow.Image{Namespace: "k8s.io", Name: "docker.io/library/app:stable"}
	f.tag(recorded, "v1")
	f.create(app, byCRI(f.tag(askedFor, "v1"), "app:stable"))

	f.tag(recorded, "v2")
	f.tag(askedFor, "v1")
	run := f.follow(t)
	if c := run.Containers()[appName]; c.ImageChanged || c.Image != askedFor.Name {
		t.Errorf("after another of its image's tags moved: %+v", c)
	}
	f.tag(askedFor, "v2")
	run.Await(t, appName, func(c sourcetest.Container) bool { return c.ImageChanged })
}

func TestCRIsStatusKeepsAnOOMKillThatOnlyAnEventTold(t *testing.T) {
	f := newFake(t)
	f.create(app, byCRI("", ""))
	f.start(app)
	f.setStatus("app", criStatus(cri.ContainerState_CONTAINER_RUNNING))
	run := f.follow(t)
	f.oom(app)
	at := f.exit(app, 137)
	run.AwaitExits(t, "app", node.Exit{Code: 137, At: at, OOMKilled: true})
	status := criStatus(cri.ContainerState_CONTAINER_EXITED)
	status.ExitCode, status.Reason, status.Message = 137, "Error", "from CRI"
	status.StartedAt, status.FinishedAt = at.Add(-time.Minute).UnixNano(), at.UnixNano()
	f.setStatus("app", status)
	run.AwaitExits(t, "app", node.Exit{Code: 137, At: at, OOMKilled: true, Message: "from CRI"})
}
