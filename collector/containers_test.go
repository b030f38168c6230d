package collector

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func TestRestartsAreOneSeries(t *testing.T) {
	n := newNode(t)
	n.cgroup("/default/web", nil)
	web := exited(running("web", 10), 3)
	n.start(relabel.Raw, Config{}, web)
	n.scrape().expect(t, series{
		`container_condition{condition="Terminated",id="/default/web",name="web",reason="Error"}`: 1,
		`container_exit_code{id="/default/web",name="web"}`:                                       3,
		`container_restarts_total{name="web"}`:                                                    0,
	})

	again := running("web", 11)
	again.Exit, again.Restarts, again.Labels = web.Exit, 1, map[string]string{node.LabelRestartCount: "1"}
	n.runtime.Put(again)
	scrape := n.scrape()
	scrape.expectNone(t, "container_condition")
	scrape.expect(t, series{
		`container_exit_code{container_label_restartcount="1",id="/default/web",name="web"}`: 3,
		`container_restarts_total{name="web"}`:                                               1,
	})
}

func TestContainerThatNeverRanHasNoID(t *testing.T) {
	n := newNode(t)
	web := running("web", 0)
	web.State = node.Created
	n.start(relabel.Raw, Config{}, web)
	n.scrape().expect(t, series{`container_condition{condition="Waiting",name="web",reason="Created"}`: 1})
}

func TestDeclaredResources(t *testing.T) {
	n := newNode(t)
	holding := func(name, amount string) *node.Container {
		c := running(name, 10)
		c.Labels = map[string]string{"foo": amount}
		return c
	}
	n.start(relabel.Kubelet, Config{Resources: map[string]int64{"foo": 5}},
		holding("a", "2"), holding("b", "4000m"), holding("bad", "0.5"), exited(holding("done", "1"), 0))
	n.scrape()
	n.runtime.Put(running("other", 11))
	scrape := n.scrape()
	scrape.expect(t, series{
		`machine_resource_capacity{resource="foo"}`:                            5,
		`machine_resource_allocatable{resource="foo"}`:                         5,
		`machine_resource_requested{resource="foo"}`:                           6,
		`container_resource_requests{id="/default/a",name="a",resource="foo"}`: 2,
		`container_exporter_errors_total{cause="resource_label"}`:              1,
	})
	if lines := n.log.count(`container \"bad\"`); lines != 1 {
		t.Errorf("the bad label was logged %d times, want once", lines)
	}
}

func TestRequestedIsAbsentWhileThePodsAreUnknown(t *testing.T) {
	n := newNode(t)
	n.start(relabel.Kubelet, Config{})
	server := n.follow(node.Kubernetes)
	server.SetResources([]node.Resource{{Name: "example.com/foo", Capacity: 2, Allocatable: 2}})
	server.Replace(nil)
	n.scrape().expectNone(t, "machine_resource_requested")

	pods := n.follow(node.Kubernetes)
	pods.SetHoldings(nil)
	pods.Replace(nil)
	n.scrape().expect(t, series{`machine_resource_requested{resource="example.com/foo"}`: 0})
}

func TestReport(t *testing.T) {
	n := newNode(t)
	n.cgroup("/default/web", files{"memory.max": "8192\n"})
	web := running("web", 10)
	web.Health, web.Labels = node.Unhealthy, map[string]string{"shown": "yes", "hidden": "no"}
	n.start(relabel.Raw, Config{KeepLabel: func(key string) bool { return key == "shown" }}, web)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	node := n.collector.Report(ctx)
	if len(node.Containers) != 1 || len(node.Runtimes) != 1 || !node.Runtimes[0].Up {
		t.Fatalf("got %+v", node)
	}
	c := node.Containers[0]
	if *c.MemoryBytes != 3072 || *c.MemoryLimitBytes != 8192 || !c.Conditions[0].Unwell {
		t.Errorf("got %+v", c)
	}
	if c.Labels["container_label_shown"] != "yes" || c.Labels["container_label_hidden"] != "" {
		t.Errorf("its labels are not those of its series: %v", c.Labels)
	}
}

func TestReportHasTheRateOfCPU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t)
		n.cgroup("/default/web", files{"cpu.stat": "usage_usec 1000000\n"})
		n.start(relabel.Raw, Config{Groups: []Group{CPU}}, running("web", 10))
		time.AfterFunc(shortestWindow/2, func() { n.cgroup("/default/web", files{"cpu.stat": "usage_usec 1750000\n"}) })
		if got := *n.collector.Report(t.Context()).Containers[0].CPUCores; got != 1.5 {
			t.Errorf("0.75 s of CPU in %s is %v cores", shortestWindow, got)
		}
	})
}
