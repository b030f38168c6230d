package collector

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

const (
	ofWebPod      = `web-1`
	ofWebWorkload = `workload="web",workload_type="deployment"`
)

func webStatus(workload node.Workload) *node.PodStatus {
	return &node.PodStatus{PodName: webPod, ID: "u", Workload: workload, Containers: []node.ContainerStatus{{Name: "app"}}}
}

var webDescribed = node.PodDescribed{Status: webStatus(node.Workload{Name: "web", Type: node.Deployment})}

// startWithAPIServer has the pod created now, and returns a server that has yet to answer.
func (n *fakeNode) startWithAPIServer(mode string, namesWorkloads bool) (server *node.Feed, sandbox, app *fakeContainer) {
	sandbox, app = n.addWebPod()
	sandbox.CreatedAt = time.Now()
	app.CreatedAt = time.Now()
	n.cgroup(podCgroup, files{"pids.max": "10\n", "pids.current": "10\n"}) // For an alert that is the pod's.
	n.start(mode, Config{}, sandbox, app)
	server = n.state.AddFeed(node.Endpoint{Runtime: node.Kubernetes, NamesWorkloads: namesWorkloads})
	return server, sandbox, app
}

func (s series) expectWorkloadOnAll(t *testing.T, when string) {
	t.Helper()
	ofPod := s.with(ofWebPod)
	if labelled := ofPod.with(ofWebWorkload); len(ofPod) == 0 || len(labelled) != len(ofPod) {
		t.Errorf("%s, %d of the pod's series have its workload:\n%v", when, len(labelled), ofPod)
	}
}

func TestWorkloadLabelsAddNoSeries(t *testing.T) {
	for _, mode := range []string{relabel.Kubelet, relabel.Raw} {
		scrape := func(namesWorkloads bool) series {
			n := newNode(t)
			server, _, _ := n.startWithAPIServer(mode, namesWorkloads)
			server.Send(webDescribed, node.Listed{})
			return n.scrape()
		}
		plain := scrape(false)
		plain.expectNone(t, "workload")
		labelled := scrape(true)
		labelled.expectWorkloadOnAll(t, mode)
		if len(labelled) != len(plain) || len(labelled.with("container_alert", ofWebWorkload)) != 1 {
			t.Errorf("%s has %d series, and without the labels %d. Its alerts are %v", mode, len(labelled), len(plain), labelled.with("container_alert"))
		}
	}
}

func TestPodHasOneWorkloadForLife(t *testing.T) {
	n := newNode(t)
	server, sandbox, app := n.startWithAPIServer(relabel.Kubelet, true)
	n.scrape().expectNone(t, ofWebPod)
	server.Send(node.Listed{})
	n.scrape().expectNone(t, ofWebPod)

	for _, step := range []struct {
		name  string
		event node.Event
	}{
		{"once it is described", webDescribed},
		{"once it is orphaned", node.PodDescribed{Status: webStatus(node.Workload{Name: "web-1", Type: node.BarePod})}},
		{"while the API server is down", node.Failed{Err: errors.New("refused")}},
		{"when that is back", node.Listed{}},
		{"once it is deleted", node.PodRemoved{ID: "u"}},
	} {
		server.Send(step.event)
		n.scrape().expectWorkloadOnAll(t, step.name)
	}
	n.removeCgroup(podCgroup)
	n.runtime.Replace([]*fakeContainer{exited(sandbox, 137), exited(app, 137)})
	n.runtime.Replace(nil)
	n.scrape().expectWorkloadOnAll(t, "once it is gone")
}

func TestPodDoesNotWaitLongForItsWorkload(t *testing.T) {
	for name, c := range map[string]struct {
		events []node.Event
		wait   time.Duration
	}{
		"the API server hangs":    {wait: 30 * time.Second},
		"the API server lacks it": {events: []node.Event{node.Listed{}}, wait: 30 * time.Second},
		"the API server is down":  {events: []node.Event{node.Failed{Err: errors.New("refused")}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t)
			server, _, _ := n.startWithAPIServer(relabel.Kubelet, true)
			server.Send(c.events...)
			if c.wait > 0 {
				time.Sleep(c.wait)
				n.scrape().expectNone(t, ofWebPod)
				time.Sleep(time.Nanosecond)
			}
			scrape := n.scrape()
			scrape.expectNone(t, "workload")
			if len(scrape.with("container_cpu_usage_seconds_total", ofApp)) != 1 {
				t.Errorf("%s, and after %v the pod has %v", name, c.wait, scrape.with(ofWebPod))
			}
			server.Send(webDescribed, node.Listed{})
			n.scrape().expectWorkloadOnAll(t, "once it is described")
		})
	}
}

func TestReportIsGroupedByWorkload(t *testing.T) {
	for want, workload := range map[string]node.Workload{
		"shop/deployment/web": {Name: "web", Type: node.Deployment},
		"shop":                {Name: "web-1", Type: node.BarePod},
	} {
		n := newNode(t)
		server, _, _ := n.startWithAPIServer(relabel.Kubelet, true)
		server.Send(node.PodDescribed{Status: webStatus(workload)}, node.Listed{})
		if got := n.reportAtOnce()[0]; got.Group != want || got.Workload != workload.Name || got.WorkloadType != string(workload.Type) {
			t.Errorf("want the group %s, got %+v", want, got)
		}
	}
}

func TestPodThatWasServedDuringAnOutageStays(t *testing.T) {
	n := newNode(t)
	server, _, app := n.startWithAPIServer(relabel.Kubelet, true)
	server.Send(node.Failed{Err: errors.New("refused")})
	app.Health = node.Unhealthy
	n.runtime.Put(app)
	for _, when := range []string{"during the outage", "after it"} {
		if scrape := n.scrape(); len(scrape.with("container_alert", ofApp)) != 1 {
			t.Errorf("%s, the container has %v", when, scrape.with(ofApp))
		}
		server.Send(node.Listed{})
	}
	server.Send(webDescribed)
	n.scrape().expectWorkloadOnAll(t, "once it is described")
}

func TestContainerThatIsYetToBeCreatedHasItsPodsFirstLabels(t *testing.T) {
	n := newNode(t)
	sandbox, _ := n.addWebPod()
	sandbox.Labels["team"] = "first"
	n.start(relabel.Kubelet, Config{KeepLabel: only("team")}, sandbox)
	relabelled := webStatus(node.Workload{})
	relabelled.Labels = map[string]string{"team": "second"}
	relabelled.Containers[0].Waiting = &node.Reason{Word: "ImagePullBackOff"}
	n.follow(node.Kubernetes).Send(node.PodDescribed{Status: relabelled}, node.Listed{})
	scrape := n.scrape()
	scrape.expectNone(t, `container_label_team="second"`)
	if len(scrape.with("container_condition", ofApp, `container_label_team="first"`)) != 1 {
		t.Errorf("the container has %v", scrape.with(ofApp))
	}
}
