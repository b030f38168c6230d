package cri

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"pgregory.net/rapid"

	"container_exporter/inventory"
)

func TestRecordedCRIO(t *testing.T) {
	if *recordFrom != "" {
		record(t)
	}
	run := newFake(t).follow(t)
	byName := map[string]inventory.Container{}
	for _, c := range run.Containers() {
		byName[c.LastingName()] = c
	}
	app, sandbox := byName["team-0/app-0-node01/app"], byName["team-0/app-0-node01/POD"]
	uid := app.Labels[inventory.LabelPodUID]
	pod := "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + uid + ".slice"
	if app.Name != "k8s_app_app-0-node01_team-0_"+uid+"_0" || app.Image != "example.test/busybox:1" || app.State != inventory.Running ||
		app.PID == 0 || app.Env["REGION"] != "north" || !app.OOMGroup || !app.HasCgroup(path.Join(pod, "crio-"+app.ID+".scope")) {
		t.Errorf("the container is %+v", app)
	}
	if sandbox.Name != "k8s_POD_app-0-node01_team-0_"+uid+"_0" || !sandbox.IsSandbox() || sandbox.Image != "" || sandbox.PID != 0 ||
		!sandbox.HasCgroup(path.Join(pod, "crio-"+sandbox.ID)) {
		t.Errorf("the sandbox without a process is %+v", sandbox)
	}
	if infra := byName["default/shared-node01/POD"]; infra.PID == 0 || !strings.HasSuffix(infra.Cgroups[0], "/crio-"+infra.ID+".scope") {
		t.Errorf("the sandbox with a process is %+v", infra)
	}
	if hog := byName["default/hog-node01/app"]; hog.State != inventory.Exited || hog.PID != 0 || !hog.Exit.Killed() || !hog.Exit.OOMKilled {
		t.Errorf("the OOM-killed container is %+v, with the exit %+v", hog, hog.Exit)
	}
	if e := run.Endpoint(); e.RecordErr != nil {
		t.Error(e.RecordErr)
	}
}

// The fake sends no event at all.
func TestFollowingEqualsAFreshListing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFake(t)
		run := f.follow(t)
		model := f.Containers[slices.Min(slices.Collect(maps.Keys(f.Containers)))]
		for step := range rapid.IntRange(1, 20).Draw(t, "steps") {
			if rapid.Bool().Draw(t, "list") {
				check(t, run.Reconcile())
			}
			id := rapid.SampledFrom(append(slices.Sorted(maps.Keys(f.Containers)), fmt.Sprint("new", step))).Draw(t, "container")
			f.advance(id, model)
		}
		run.AwaitSameAs(t, f.follow(t), func(*inventory.Container) {})
	})
}

// advance moves a container on to the next stage of its life.
func (f *fake) advance(id string, model *runtimeapi.ContainerStatusResponse) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch c := f.Containers[id].GetStatus(); {
	case c == nil:
		f.Containers[id] = proto.CloneOf(model)
		f.Containers[id].Status.Id, f.Containers[id].Status.State = id, runtimeapi.ContainerState_CONTAINER_CREATED
	case c.GetState() == runtimeapi.ContainerState_CONTAINER_EXITED:
		delete(f.Containers, id)
	default:
		c.State, c.FinishedAt = c.GetState()+1, time.Now().UnixNano()
	}
}
