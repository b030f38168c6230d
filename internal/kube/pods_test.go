package kube

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// sketch describes a pod with one container, by pieces of JSON.
type sketch struct {
	name, metadata, spec, status, image, phase, podStatus string
	init                                                  bool
}

const (
	deleting  = `"deletionTimestamp": "2026-01-02T03:04:05Z",`
	mirror    = `"annotations": {"kubernetes.io/config.mirror": "static"},`
	sidecar   = `"restartPolicy": "Always",`
	running   = `"state": {"running": {}},`
	ready     = running + `"ready": true,`
	evicted   = `"reason": "Evicted", "message": "low on disk", "startTime": "2026-01-02T03:04:05Z",`
	preempted = `"conditions": [{"type": "DisruptionTarget", "reason": "TerminationByKubelet", "message": "for a critical pod"}], "startTime": "2026-01-02T03:04:05Z",`
	gated     = `"conditions": [{"type": "Ready", "reason": "ReadinessGatesNotReady", "message": "no gate"}],`
	backOff   = `"state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},`
)

func (s sketch) pod(t *testing.T) api.Pod {
	t.Helper()
	return parse[api.Pod](t, s.json())
}

func (s sketch) json() string {
	list := "container"
	if s.init {
		list = "initContainer"
	}
	return fmt.Sprintf(`{"metadata": {%[1]s "namespace": "shop", "name": %[8]q, "uid": %[9]q},
		"spec": {"%[2]ss": [{%[3]s "name": "app", "image": %[4]q, "resources": {"requests": {"cpu": "1", "example.com/dongle": "2"}}}]},
		"status": {%[7]s "phase": %[5]q, "%[2]sStatuses": [{%[6]s "name": "app"}]}}`,
		s.metadata, list, s.spec, cmp.Or(s.image, "app:1"), s.phase, s.status, s.podStatus, cmp.Or(s.name, "web"), cmp.Or(s.name, "u"))
}

func TestAContainersStatus(t *testing.T) {
	requests := map[string]int64{"example.com/dongle": 2}
	well := node.PodStatus{Requests: requests}
	notReady := node.PodStatus{Requests: requests, NotReady: true}
	ending := node.PodStatus{Requests: requests, Deleting: true, GraceEndsAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	waiting := node.PodStatus{Requests: requests, Waiting: &node.Reason{Word: "CrashLoopBackOff", Message: "back-off 10s"}}
	failed := node.PodStatus{Failure: &node.PodFailure{Reason: node.Reason{Word: "Evicted", Message: "low on disk"}, At: ending.GraceEndsAt}}
	disrupted := node.PodStatus{Failure: &node.PodFailure{Reason: node.Reason{Word: "TerminationByKubelet", Message: "for a critical pod"}, At: ending.GraceEndsAt}}
	behindGate := node.PodStatus{Requests: requests, Gated: &node.Reason{Word: "ReadinessGatesNotReady", Message: "no gate"}}
	for name, c := range map[string]struct {
		sketch
		want node.PodStatus
	}{
		"not yet reported":              {sketch{}, well},
		"ready":                         {sketch{status: ready}, well},
		"not ready":                     {sketch{status: running}, notReady},
		"waiting":                       {sketch{status: backOff}, waiting},
		"waiting for no reason":         {sketch{status: `"state": {"waiting": {}},`}, well},
		"ended in a pod that runs on":   {sketch{status: `"state": {"terminated": {"exitCode": 0}},`}, well},
		"init running":                  {sketch{init: true, status: running}, well},
		"init failed":                   {sketch{init: true, status: `"state": {"terminated": {"exitCode": 1}},`}, well},
		"init done":                     {sketch{init: true, status: `"state": {"terminated": {"exitCode": 0}},`}, node.PodStatus{}},
		"sidecar not ready":             {sketch{init: true, spec: sidecar, status: running}, notReady},
		"waiting in a failed pod":       {sketch{status: backOff, phase: "Failed"}, node.PodStatus{}},
		"waiting in a deleted pod":      {sketch{status: backOff, metadata: deleting}, ending},
		"not ready in a deleted pod":    {sketch{status: running, metadata: deleting}, ending},
		"evicted":                       {sketch{phase: "Failed", podStatus: evicted}, failed},
		"init done before the eviction": {sketch{init: true, status: `"state": {"terminated": {"exitCode": 0}},`, phase: "Failed", podStatus: evicted}, node.PodStatus{}},
		"preempted, and ended with 0":   {sketch{phase: "Succeeded", podStatus: preempted}, disrupted},
		"preempted, and still running":  {sketch{status: ready, podStatus: preempted}, well},
		"ready behind a gate":           {sketch{status: ready, podStatus: gated}, behindGate},
		"mirror deleted":                {sketch{status: running, metadata: deleting + mirror}, notReady},
	} {
		sink := &recorder{}
		newNodePods().put(sink, c.pod(t))
		if got := *sink.last.Pod; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestARecordIsLabelledAsTheKubeletWould(t *testing.T) {
	sink := &recorder{}
	newNodePods().put(sink, sketch{metadata: mirror + `"labels": {"tier": "front", "io.kubernetes.pod.name": "other"},`}.pod(t))
	want := map[string]string{
		"tier": "front", node.LabelPodNamespace: "shop", node.LabelPodName: "web",
		node.LabelPodUID: "static", node.LabelContainerName: "app",
	}
	if got := sink.last; !maps.Equal(got.Labels, want) || got.Name != "shop/web/app" || got.Image != "app:1" {
		t.Errorf("got %+v", got)
	}
}

func TestAnImageIsWantedOnlyAfterTheSpecChanged(t *testing.T) {
	pods, sink := newNodePods(), &recorder{}
	for i, step := range []struct{ spec, attempt, reported, want string }{
		{"app", "1", "docker.io/library/alias:1", ""},
		{"docker.io/library/app:latest", "1", "sha256:0123", ""},
		{"app:2", "1", "docker.io/library/alias:1", "app:2"},
		{"app:2", "1", "docker.io/library/alias:1", "app:2"},
		{"app", "1", "docker.io/library/alias:1", ""},
		{"alias:1", "1", "docker.io/library/alias:1", ""},
		{"Not A Name", "1", "docker.io/library/alias:1", "Not A Name"},
		{"app:2", "2", "docker.io/library/alias:2", ""},
	} {
		// A listing, as after an outage, must not lose what was seen before it.
		status := fmt.Sprintf(`%s "containerID": %q, "image": %q,`, ready, step.attempt, step.reported)
		pods.replace(sink, []api.Pod{sketch{image: step.spec, status: status}.pod(t)})
		if got := sink.last.Pod.WantedImage; got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestHoldingsFollowThePods(t *testing.T) {
	pods, sink := newNodePods(), &recorder{}
	expect := func(when string, want ...node.Holding) {
		t.Helper()
		if sink.holdings == nil || !slices.Equal(sink.holdings, want) {
			t.Errorf("%s: got %#v, want %v", when, sink.holdings, want)
		}
	}
	pods.replace(sink, nil)
	expect("listed")
	for name, end := range map[string]func(){
		"finished": func() { pods.put(sink, sketch{phase: "Succeeded"}.pod(t)) },
		"deleted":  func() { pods.remove(sink, sketch{}.pod(t)) },
		"unlisted": func() { pods.replace(sink, nil) },
	} {
		pods.put(sink, sketch{}.pod(t))
		expect("added", node.Holding{Resource: "example.com/dongle", Holder: "shop/web", Quantity: 2})
		end()
		expect(name)
	}
}

func TestOnlyAPodThatTheSchedulerFailedIsUnschedulable(t *testing.T) {
	for _, c := range []struct{ metadata, reason, want string }{
		{"", "Unschedulable", "put shop/web"},
		{"", "SchedulerError", "put shop/web"},
		{"", "SchedulingGated", "remove u"},
		{deleting, "Unschedulable", "remove u"},
	} {
		pod := sketch{metadata: c.metadata}.pod(t)
		why := api.Explanation{Reason: c.reason, Message: "0/1 nodes"}
		pod.Status.Conditions = []api.PodCondition{{Type: "PodScheduled", Status: "False", Explanation: why}}
		sink := &recorder{}
		unscheduledPods{}.put(sink, pod)
		if !slices.Equal(sink.calls, []string{c.want}) {
			t.Errorf("%+v: got %q", c, sink.calls)
		}
		want := &node.PodStatus{Unschedulable: &node.Reason{Word: c.reason, Message: why.Message}}
		if got := sink.last; got != nil && (got.LastingName() != "shop/web" || !reflect.DeepEqual(got.Pod, want)) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
