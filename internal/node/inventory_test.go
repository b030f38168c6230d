package node

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

func newTestInventory() *Inventory { return New(slog.New(slog.DiscardHandler)) }

func TestDockerNamesItsContainers(t *testing.T) {
	inv := newTestInventory()
	var heard []bool
	inv.Watch(func(c Change) { heard = append(heard, c.Twin) })
	containerd, docker := inv.addFeed(Endpoint{Runtime: Containerd}, listings{}), inv.addFeed(Endpoint{Runtime: Docker}, listings{})
	nameOf := func(cgroup string) string {
		if c := inv.View().ByCgroup(cgroup); c != nil {
			return c.Name
		}
		return ""
	}
	record := func(runtime Runtime, namespace, id, name string) *Container {
		return &Container{Runtime: runtime, Namespace: namespace, ID: id, Name: name, Cgroups: []string{"/docker/" + id}}
	}

	docker.Replace(nil)
	containerd.Put(record(Containerd, "moby", "1", "1"))
	if name := nameOf("/docker/1"); name != "" {
		t.Errorf("named %q before Docker has told", name)
	}
	docker.Put(record(Docker, "", "1", "web"))
	docker.fail(errors.New("gone"))
	containerd.Put(record(Containerd, "moby", "2", "2"))
	if first, second := nameOf("/docker/1"), nameOf("/docker/2"); first != "web" || second != "2" || len(inv.View().Containers()) != 2 {
		t.Errorf("with Docker down the names are %q and %q", first, second)
	}
	if fmt.Sprint(heard) != "[true false false]" {
		t.Errorf("which changes were of twins: %v", heard)
	}
}

func TestRemovedContainersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inv := newTestInventory()
		f := inv.addFeed(Endpoint{Runtime: Docker}, listings{})
		for i := range MaxEnded + 5 {
			c := &Container{Runtime: Docker, ID: fmt.Sprint(i), Name: fmt.Sprint(i), State: Exited, Exit: &Exit{At: time.Now()}}
			f.Put(c)
			f.Remove(c.Key())
			time.Sleep(time.Millisecond)
		}
		if view := inv.View(); len(view.Workloads()) != MaxEnded || len(view.Containers()) != 0 || inv.removed[Key{Docker, "", "4"}] != nil {
			t.Errorf("%d are remembered", len(view.Workloads()))
		}
		time.Sleep(Afterlife)
		if left := len(inv.View().Workloads()); left != 0 {
			t.Errorf("%d are remembered past their time", left)
		}
	})
}

func attempt(runtime Runtime, id, uid, container string, state State, created int64) *Container {
	c := &Container{Runtime: runtime, ID: id, State: state, CreatedAt: time.Unix(created, 0), Labels: map[string]string{
		LabelPodNamespace: "shop", LabelPodName: "db", LabelPodUID: uid, LabelContainerName: container,
	}}
	if state == Exited {
		c.Exit = &Exit{Code: 3, At: time.Now()}
	}
	if runtime == Kubernetes {
		c.Pod = &PodStatus{}
	}
	return c
}

func TestWorkloads(t *testing.T) {
	sandbox := attempt(Containerd, "sandbox", "u", "", Running, 0)
	removed := attempt(Containerd, "first", "u", "app", Exited, 1)
	removed.RemovedAt = time.Now()
	task := func(id string, state State, created int64) *Container {
		c := attempt(Docker, id, "", "", state, created)
		c.Name, c.Labels = "web.1."+id, map[string]string{LabelSwarmTaskID: id, LabelSwarmTaskName: "web.1." + id}
		return c
	}
	for name, test := range map[string]struct {
		records []*Container
		want    string
	}{
		"only the latest attempt": {
			[]*Container{sandbox, attempt(Containerd, "first", "u", "app", Exited, 1), attempt(Containerd, "second", "u", "app", Running, 2)},
			"second, last exit of first",
		},
		"joined with the API server's": {
			[]*Container{sandbox, attempt(Containerd, "first", "u", "app", Running, 1), attempt(Kubernetes, "api", "u", "app", Unknown, 0)},
			"first, with status",
		},
		"not yet created": {[]*Container{sandbox, attempt(Kubernetes, "api", "u", "app", Unknown, 0)}, "api, with status"},
		"a new pod of the same name": {
			[]*Container{attempt(Containerd, "first", "u", "app", Exited, 1), attempt(Kubernetes, "api", "v", "app", Unknown, 0)},
			"api, with status",
		},
		"its sandbox has stopped":        {[]*Container{attempt(Containerd, "first", "u", "app", Exited, 1)}, "first, last exit of first"},
		"the kubelet has removed it":     {[]*Container{removed}, "first, last exit of first, pod ending"},
		"only the latest task of a slot": {[]*Container{task("first", Exited, 1), task("second", Running, 2)}, "second, last exit of first"},
	} {
		t.Run(name, func(t *testing.T) {
			inv := newTestInventory()
			for _, c := range test.records {
				inv.addFeed(Endpoint{Runtime: c.Runtime}, listings{}).Replace([]*Container{c})
			}
			got := ""
			for _, w := range inv.View().Workloads() {
				got += w.Container.ID
				if w.LastEnded != nil {
					got += ", last exit of " + w.LastEnded.ID
				}
				if w.Status != nil {
					got += ", with status"
				}
				if w.PodEnding {
					got += ", pod ending"
				}
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestPodStatusGoesWithTheAPIServer(t *testing.T) {
	inv := newTestInventory()
	f := inv.addFeed(Endpoint{Runtime: Kubernetes}, listings{})
	f.Replace([]*Container{attempt(Kubernetes, "api", "u", "app", Unknown, 0)})
	f.fail(errors.New("gone"))
	if workloads := inv.View().Workloads(); len(workloads) != 0 {
		t.Errorf("got %v", workloads)
	}
}

func TestEnvPrefixes(t *testing.T) {
	env := []string{"APP_MODE=a=b", "SECRET=x", "REGION=", "broken"}
	for _, test := range []struct {
		allow EnvPrefixes
		want  map[string]string
	}{
		{nil, nil},
		{EnvPrefixes{""}, nil},
		{EnvPrefixes{"APP_*", "REG"}, map[string]string{"APP_MODE": "a=b", "REGION": ""}},
		{EnvPrefixes{"*"}, map[string]string{"APP_MODE": "a=b", "REGION": "", "SECRET": Redacted}},
		{EnvPrefixes{"SEC", "SECRET*"}, map[string]string{"SECRET": Redacted}},
		{EnvPrefixes{"SECRET"}, map[string]string{"SECRET": "x"}},
	} {
		if got := test.allow.Select(env); !maps.Equal(got, test.want) {
			t.Errorf("%q selects %v", test.allow, got)
		}
	}
}

func TestWatcherHoldsNoLockAndCanBeRemoved(t *testing.T) {
	inv := newTestInventory()
	f, calls := inv.addFeed(Endpoint{Runtime: Docker}, listings{}), 0
	unsubscribe := inv.Subscribe(func(c Change) {
		if calls++; c.After.ID == "first" { // Either call would deadlock under a lock.
			inv.View()
			f.Put(&Container{Runtime: Docker, ID: "second"})
		}
	})
	f.Put(&Container{Runtime: Docker, ID: "first"})
	unsubscribe()
	f.Put(&Container{Runtime: Docker, ID: "third"})
	if calls != 2 {
		t.Errorf("the watcher had %d calls, want 2", calls)
	}
}

func TestDeletedPodIsRememberedAfterItsStatus(t *testing.T) {
	inv := newTestInventory()
	inv.addFeed(Endpoint{Runtime: Containerd}, listings{}).Replace([]*Container{attempt(Containerd, "first", "u", "app", Exited, 1)})
	status := attempt(Kubernetes, "api", "u", "app", Unknown, 0)
	status.Pod.Deleting = true
	server := inv.addFeed(Endpoint{Runtime: Kubernetes}, listings{})
	server.Replace([]*Container{status})
	server.Remove(status.Key())
	if w := inv.View().Workloads()[0]; !w.PodEnding || w.Status != nil {
		t.Errorf("got %+v", w)
	}
}
