package cri

import (
	"context"
	"log/slog"
	"path"
	"strings"
	"testing"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"pgregory.net/rapid"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

func TestRecordedCRIO(t *testing.T) {
	if *recordFrom != "" {
		record(t)
	}
	run := newFake(t).follow(t)
	byName := map[string]sourcetest.Container{}
	for _, c := range run.Containers() {
		byName[c.LastingName()] = c
	}
	app, sandbox := byName["team-0/app-0-node01/app"], byName["team-0/app-0-node01/POD"]
	uid := app.Labels[node.LabelPodUID]
	pod := "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + uid + ".slice"
	if app.Name != "k8s_app_app-0-node01_team-0_"+uid+"_0" || app.Image != "example.test/busybox:1" || app.State != node.Running ||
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
	if hog := byName["default/hog-node01/app"]; hog.State != node.Exited || hog.PID != 0 || !hog.Exit.Killed() || !hog.Exit.OOMKilled {
		t.Errorf("the OOM-killed container is %+v, with the exit %+v", hog, hog.Exit)
	}
	expectOneRunEach(t, run)
	if e := run.Endpoint(); e.RecordErr != nil {
		t.Error(e.RecordErr)
	}
}

func TestFollowingEqualsAFreshListing(t *testing.T) {
	sourcetest.CheckUnder(t, []sourcetest.Loss{sourcetest.NoLoss, sourcetest.SilentLoss}, func(t *rapid.T, loss sourcetest.Loss) {
		f := newFake(t)
		// Only a cgroup that comes or goes is an event. The removal of a record needs a listing.
		mayList := loss == sourcetest.SilentLoss
		if !mayList {
			f.watchCgroups()
		}
		run := f.follow(t)
		ids := make([]string, 2*sourcetest.ReadInFull)
		for step := range rapid.IntRange(1, 40).Draw(t, "steps") {
			if mayList && rapid.Bool().Draw(t, "list") {
				run.ListAgain(t)
			}
			f.clockError = rapid.SampledFrom([]time.Duration{0, -time.Hour, time.Hour}).Draw(t, "clock")
			id := &ids[rapid.IntRange(0, len(ids)-1).Draw(t, "container")]
			switch c := f.Containers[*id].GetStatus(); {
			case c == nil:
				*id = idOf(step)
				f.create(*id)
			case c.GetState() == runtimeapi.ContainerState_CONTAINER_CREATED:
				f.start(*id)
			case c.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING:
				f.removeCgroup(*id)
				f.exit(*id, rapid.SampledFrom([]int32{0, 3, 137}).Draw(t, "code"))
			case mayList:
				f.do(func() { delete(f.Containers, *id) })
			}
		}
		run.AwaitSameAs(t, f.follow(t), loss, func(*sourcetest.Container) bool { return true })
		expectOneRunEach(t, run)
	})
}

// expectOneRunEach checks that no container has had two runs, and that each that runs has one.
func expectOneRunEach(t sourcetest.T, run *sourcetest.Run) {
	t.Helper()
	for _, c := range run.Snapshot().Containers() {
		if len(c.Runs) > 1 || c.State == node.Running && len(c.Runs) == 0 {
			t.Fatal(c.Name, " has ", len(c.Runs), " runs")
		}
	}
}

func TestRunsOutliveAConnection(t *testing.T) {
	f := newFake(t)
	ends, goes := idOf(1), idOf(2)
	for _, id := range []string{ends, goes} {
		f.create(id)
		f.start(id)
	}
	source := New(f.socket, follow.Options{Logger: slog.New(slog.DiscardHandler)})
	first, disconnect := context.WithCancel(t.Context())
	run := sourcetest.Follow(t, node.CRIO, func(ctx context.Context, send node.Sink, attend func(context.Context, follow.Link) error) error {
		if first.Err() == nil {
			return source(first, send, attend)
		}
		return source(ctx, send, attend)
	})
	at := f.exit(ends, 3)
	f.do(func() { delete(f.Containers, goes) })
	disconnect()
	run.AwaitExits(t, ends, node.Exit{Code: 3, At: at})
	run.AwaitGone(t, goes)
	expectOneRunEach(t, run)
}

func TestPingAsksTheRuntime(t *testing.T) { newFake(t).follow(t).CheckPing(t) }
