package collector

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"container_exporter/internal/node"
	"container_exporter/internal/status"
	"container_exporter/relabel"
)

const (
	podCgroup     = "/kubepods/podu"
	ofApp         = `container="app"`
	ofSandbox     = `name="sandbox"`
	ofPodsCgroup  = `id="` + podCgroup + `"`
	sandboxDevice = "eth0: 5 0 0 0 0 0 0 0 7 0 0 0 0 0 0 0\n"
)

var webPod = node.PodName{Namespace: "shop", Name: "web-1", UID: "u"}

// inWebPod returns the pod's container of that name, or its sandbox, and makes its cgroup.
func (n *fakeNode) inWebPod(name string, pid int) *fakeContainer {
	c := running(name, pid)
	c.Cgroups = []string{podCgroup + "/" + name}
	c.Labels = map[string]string{node.LabelPodNamespace: webPod.Namespace, node.LabelPodName: webPod.Name, node.LabelPodUID: webPod.UID}
	if name != "sandbox" {
		c.Labels[node.LabelContainerName] = name
	}
	n.cgroup(c.Cgroups[0], nil)
	return c
}

// addWebPod returns the sandbox and the one container of a pod with a network of its own.
func (n *fakeNode) addWebPod() (sandbox, app *fakeContainer) {
	n.cgroup("/kubepods", nil)
	n.cgroup(podCgroup, nil)
	n.process(10, podCgroup+"/sandbox", sandboxDevice)
	n.process(11, podCgroup+"/app", "")
	n.joinNetwork(11, 10)
	return n.inWebPod("sandbox", 10), n.inWebPod("app", 11)
}

func (n *fakeNode) reportAtOnce() []status.Container {
	ctx, cancel := context.WithCancel(n.Context())
	cancel()
	return n.collector.Report(ctx).Containers
}

func TestWithoutPodsAllElseIsTheSame(t *testing.T) {
	n := newNode(t)
	sandbox, app := n.addWebPod()
	nameless := podCgroup + "/" + strings.Repeat("a", 64)
	conmon := podCgroup + "/crio-conmon-" + strings.Repeat("b", 64) + ".scope"
	for _, cgroup := range []string{nameless, conmon, podCgroup + "/app/container", "/kubepods/podunknown"} {
		n.cgroup(cgroup, nil)
	}
	keysWith := func(config Config) []string {
		n.start(relabel.Kubelet, config, sandbox, app)
		return slices.Sorted(maps.Keys(n.scrape()))
	}
	all := keysWith(Config{})
	want := all
	for _, omitted := range []string{ofSandbox, ofPodsCgroup, conmon, "/app/container", "podunknown"} {
		isOmitted := func(key string) bool {
			return strings.Contains(key, omitted) && !strings.HasPrefix(key, "container_network_")
		}
		if !slices.ContainsFunc(all, isOmitted) {
			t.Errorf("by default there is no series of %s", omitted)
		}
		want = slices.DeleteFunc(slices.Clone(want), isOmitted)
	}
	if diff := cmp.Diff(want, keysWith(Config{OmitPods: true})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	n.scrape().expect(t, series{
		`container_network_receive_bytes_total{id="/kubepods/podu/sandbox",interface="eth0",name="sandbox",namespace="shop",pod="web-1"}`: 5,
		`container_memory_usage_bytes{id="` + nameless + `"}`:                                                                             4096,
	})
	if got := n.reportAtOnce()[0].Network; got == nil || got.InBytes != 5 {
		t.Errorf("the report has the network %+v", got)
	}
}

func TestReportGivesEachContainerItsPodsTraffic(t *testing.T) {
	n := newNode(t)
	sandbox, app := n.addWebPod()
	n.process(12, podCgroup+"/proxy", "")
	n.joinNetwork(12, 10)
	n.start(relabel.Kubelet, Config{}, sandbox, app, n.inWebPod("proxy", 12))
	got := n.reportAtOnce()
	if len(got) != 2 || got[0].PodNetwork.InBytes != 5 || got[1].PodNetwork.InBytes != 5 {
		t.Fatalf("got %+v", got)
	}
	if !got[0].NetworkIsPods || got[0].Network.InBytes != 5 || got[1].Network != nil {
		t.Errorf("a sum of Network would not count the pod once: %+v", got)
	}
}

func TestPodThatIsLeftOutIsNotRead(t *testing.T) {
	for _, file := range []string{"cpu.stat", "memory.stat", "memory.events", "sandbox/cpu.stat", "sandbox/memory.events"} {
		for _, isOmitted := range []bool{false, true} {
			n := newNode(t)
			sandbox, app := n.addWebPod()
			n.start(relabel.Kubelet, Config{OmitPods: isOmitted}, sandbox, app)
			n.write("sys/fs/cgroup"+podCgroup+"/"+file, "usage_usec x\nanon x\noom_kill x\n")
			if isRead := n.scrape()["container_scrape_error{}"] == 1; isRead == isOmitted {
				t.Errorf("with the pod left out (%v), %s is read (%v)", isOmitted, file, isRead)
			}
		}
	}
}

func TestEndedSandboxThatWasLeftOutHasNoSeries(t *testing.T) {
	n := newNode(t)
	sandbox, app := n.addWebPod()
	n.start(relabel.Kubelet, Config{OmitPods: true}, sandbox, app)
	n.scrape()
	n.removeCgroup(podCgroup)
	n.runtime.Replace([]*fakeContainer{exited(sandbox, 137), exited(app, 0)})
	scrape := n.scrape()
	scrape.expectNone(t, ofSandbox)
	if len(scrape.with("container_last_seen", ofApp)) != 1 {
		t.Errorf("the container has %v", scrape.with(ofApp))
	}
}

func TestPodThatIsLeftOutStillAlertsAtItsLimit(t *testing.T) {
	n := newNode(t)
	sandbox, app := n.addWebPod()
	n.cgroup(podCgroup, files{"pids.max": "10\n", "pids.current": "10\n"})
	n.start(relabel.Kubelet, Config{OmitPods: true}, sandbox, app)
	if scrape := n.scrape(); len(scrape.with(`alert="ParentCgroupNearLimit"`, `pod="web-1"`)) != 1 {
		t.Errorf("the alerts are %v", scrape.with("container_alert"))
	}
}

func TestPodThatRunsInItsSandboxIsNotLeftOut(t *testing.T) {
	n := newNode(t)
	sandbox, app := n.addWebPod()
	app.PID = sandbox.PID
	n.start(relabel.Kubelet, Config{OmitPods: true}, sandbox, app)
	scrape := n.scrape()
	for _, owner := range []string{ofSandbox, ofPodsCgroup} {
		if len(scrape.with("container_memory_working_set_bytes", owner)) != 1 {
			t.Errorf("%s has only %v", owner, scrape.with(owner))
		}
	}
}
