package cri

import (
	"fmt"
	"testing"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

func TestOnlyTheLatestToEndAreFollowed(t *testing.T) {
	jobID := func(i int) string { return fmt.Sprint("job", i) }
	began := time.Now().Add(-24 * time.Hour)
	inPod := map[string]string{node.LabelPodUID: "1", node.LabelPodName: "web", node.LabelPodNamespace: "shop"}
	web := &runtimeapi.ContainerStatus{
		State: runtimeapi.ContainerState_CONTAINER_RUNNING, CreatedAt: began.UnixNano(), Labels: follow.WithLabel(inPod, node.LabelContainerName, "app"),
	}
	pod := &runtimeapi.PodSandboxStatus{State: runtimeapi.PodSandboxState_SANDBOX_READY, CreatedAt: began.UnixNano(), Labels: inPod}
	f := newFake(t)
	f.Sandboxes = map[string]*runtimeapi.PodSandboxStatusResponse{"pod": {Status: pod}}
	f.Containers = map[string]*runtimeapi.ContainerStatusResponse{"web": {Status: web}}
	for i := range sourcetest.TooMany {
		at := began.Add(time.Duration(i+1) * time.Second).UnixNano()
		f.Containers[jobID(i)] = &runtimeapi.ContainerStatusResponse{Status: &runtimeapi.ContainerStatus{
			State: runtimeapi.ContainerState_CONTAINER_EXITED, CreatedAt: at, StartedAt: at, FinishedAt: at,
		}}
	}
	run := f.follow(t)
	run.AwaitExactly(t, append(sourcetest.Latest(node.MaxEnded, jobID), "web", "pod")...)

	// The oldest pod ends last. Its sandbox has no time of its own for that.
	f.mu.Lock()
	web.State, web.FinishedAt = runtimeapi.ContainerState_CONTAINER_EXITED, time.Now().UnixNano()
	pod.State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
	f.mu.Unlock()
	for range 2 {
		run.ListAgain(t)
		run.AwaitExactly(t, append(sourcetest.Latest(node.MaxEnded-2, jobID), "web", "pod")...)
	}
	if len(run.History(jobID(0))) > 0 {
		t.Error("a container past the limit was read")
	}
}
