package doctor

import (
	"log/slog"
	"strings"
	"testing"

	"container_exporter/internal/node"
)

func TestContainersAndCgroupsAreMatched(t *testing.T) {
	id := strings.Repeat("ab", 32)
	web := "/system.slice/docker-" + id + ".scope"
	quadlet := "/system.slice/app.service/libpod-payload-" + id
	state := node.New(node.Config{Logger: slog.New(slog.DiscardHandler)})
	feed := state.AddFeed(node.Endpoint{Runtime: node.Docker})
	for _, record := range []*node.Record{
		{Runtime: node.Docker, ID: id, Name: "web", State: node.Running, Cgroups: []string{web}},
		{Runtime: node.Docker, ID: "isolated", Name: "isolated", State: node.Running, Cgroups: []string{"/none"}, Handler: "io.containerd.runsc.v1"},
		{Runtime: node.Docker, ID: "old", Name: "old", State: node.Exited, Cgroups: []string{"/old"}},
	} {
		feed.Send(node.Described{Record: record})
	}

	for name, c := range map[string]struct {
		before, after []string
		problem       string
	}{
		"all is well":                    {[]string{"/", web}, []string{"/", web}, ""},
		"a container has just ended":     {[]string{web}, nil, ""},
		"a container is just starting":   {[]string{web}, []string{web, "/docker/" + id}, ""},
		"a container runs its own":       {[]string{web, web + "/docker/" + id}, []string{web, web + "/docker/" + id}, ""},
		"helpers have a container's id":  {[]string{web, "/libpod-conmon-" + id + ".scope"}, []string{web, "/libpod-conmon-" + id + ".scope"}, ""},
		"a container's cgroup is absent": {[]string{"/"}, []string{"/"}, "no cgroup was found for 1 running container: web"},
		"a cgroup has no name":           {[]string{web, "/k8s.io/" + id}, []string{web, "/k8s.io/" + id}, "no runtime has a name for 1 container cgroup: /k8s.io/"},
		"a Quadlet has no name":          {[]string{web, quadlet}, []string{web, quadlet}, "Podman runs them"},
		"a cgroup was left behind":       {[]string{web, "/left/" + id}, []string{web, "/left/" + id}, "rmdir"},
		"Podman runs a container":        {[]string{web, "/libpod-" + id + ".scope"}, []string{web, "/libpod-" + id + ".scope"}, "Podman runs them"},
	} {
		var f findings
		f.checkContainers(state.Snapshot(), c.before, c.after, func(cgroup string) bool { return !strings.HasPrefix(cgroup, "/left") })
		if (f.problems == 0) != (c.problem == "") || !strings.Contains(f.text.String(), c.problem) || !strings.Contains(f.text.String(), "as under gVisor") {
			t.Errorf("%s: want the problem %q, got\n%s", name, c.problem, f.text.String())
		}
	}
}

func TestEmptyCgroupOfGVisorIsNoted(t *testing.T) {
	state := node.New(node.Config{Logger: slog.New(slog.DiscardHandler)})
	record := &node.Record{Runtime: node.Containerd, ID: "app", Name: "app", State: node.Running, Cgroups: []string{"/app"}, Handler: "io.containerd.runsc.v1"}
	state.AddFeed(node.Endpoint{Runtime: node.Containerd}).Send(node.Described{Record: record})
	for _, isPopulated := range []bool{true, false} {
		var f findings
		f.checkContainers(state.Snapshot(), record.Cgroups, record.Cgroups, func(string) bool { return isPopulated })
		if f.problems > 0 || strings.Contains(f.text.String(), "as under gVisor") == isPopulated {
			t.Errorf("populated: %v, got\n%s", isPopulated, f.text.String())
		}
	}
}

func TestMistypedKindIsAProblem(t *testing.T) {
	for kind, want := range map[string]int{"": 0, "Ignored": 0, "ignore": 1} {
		state := node.New(node.Config{Logger: slog.New(slog.DiscardHandler)})
		record := &node.Record{Runtime: node.Docker, ID: "app", Name: "app", State: node.Exited, Labels: map[string]string{node.LabelKind: kind}}
		state.AddFeed(node.Endpoint{Runtime: node.Docker}).Send(node.Described{Record: record})
		var f findings
		f.checkContainers(state.Snapshot(), nil, nil, func(string) bool { return true })
		if f.problems != want || strings.Contains(f.text.String(), "service, job or ignored") != (want == 1) {
			t.Errorf("%q: got\n%s", kind, f.text.String())
		}
	}
}
