package node_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

// newNode returns one that knows only what its sources say.
func newNode() *node.Node { return node.New(node.Config{Logger: slog.New(slog.DiscardHandler)}) }

func listedFeed(n *node.Node, name node.Runtime) *node.Feed {
	f := n.AddFeed(node.Endpoint{Runtime: name})
	f.BeginListing()
	f.Send(node.Listed{})
	return f
}

// named returns the record of a Docker container that is created now.
func named(id, name string) *node.Record {
	return &node.Record{Runtime: node.Docker, ID: id, Name: name, CreatedAt: time.Now(), Cgroups: []string{"/docker/" + id}}
}

func with(record *node.Record, change func(*node.Record)) *node.Record {
	changed := *record
	change(&changed)
	return &changed
}

func labelled(id string, labels map[string]string) *node.Record {
	return with(named(id, id), func(r *node.Record) { r.Labels = labels })
}

// attempt returns a container of the pod shop/db, or with no name its sandbox.
func attempt(id, uid, container string) *node.Record {
	return labelled(id, map[string]string{
		node.LabelPodNamespace: "shop", node.LabelPodName: "db", node.LabelPodUID: uid, node.LabelContainerName: container,
	})
}

func task(id, service string) *node.Record {
	return labelled(id, map[string]string{node.LabelSwarmTaskID: id, node.LabelSwarmTaskName: "web.1." + id, "com.docker.swarm.service.id": service})
}

func ofUnit(id string) *node.Record {
	return with(named(id, "web"), func(r *node.Record) { r.Unit = "web.service" })
}

func replica(id, number string) *node.Record {
	return labelled(id, map[string]string{
		"com.docker.compose.project": "shop", "com.docker.compose.service": "web", "com.docker.compose.container-number": number,
	})
}

func podStatus(uid string) *node.PodStatus {
	return &node.PodStatus{
		PodName:    node.PodName{Namespace: "shop", Name: "db", UID: uid},
		ID:         uid,
		Containers: []node.ContainerStatus{{Name: "app"}},
	}
}

func evicted(uid string) *node.PodStatus {
	status := podStatus(uid)
	status.Failure = &node.PodFailure{Reason: node.Reason{Word: "Evicted", Message: "low on disk"}, At: time.Now()}
	return status
}

func inState(record *node.Record, state node.State) node.Event {
	return node.Described{Record: with(record, func(r *node.Record) { r.State = state })}
}

func running(record *node.Record) []node.Event {
	return []node.Event{inState(record, node.Running), node.RunStarted{Key: record.Key(), Run: 1, PID: 7}}
}

func exited(record *node.Record, code int) []node.Event { return exitedRun(record, 1, code) }

func exitedRun(record *node.Record, run node.RunNumber, code int) []node.Event {
	return []node.Event{inState(record, node.Exited), node.RunExited{Key: record.Key(), Run: run, Exit: &node.Exit{Code: code, At: time.Now()}}}
}

func removed(record *node.Record) node.Event { return node.Removed{Key: record.Key()} }

// ranOnce is a container that was removed at its exit.
func ranOnce(record *node.Record) []node.Event { return append(exited(record, 3), removed(record)) }

func expectIDs(t *testing.T, when string, containers []*node.Container, want string) {
	t.Helper()
	var ids []string
	for _, c := range containers {
		ids = append(ids, c.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("%s: got %q, want %q", when, got, want)
	}
}

// reasons returns those of the conditions of all current containers.
func reasons(n *node.Node) string {
	var all []string
	for _, c := range n.Snapshot().Current() {
		for _, condition := range health.Conditions(c, nil, health.Watermarks{}, time.Now()) {
			all = append(all, string(condition.Reason))
		}
	}
	return strings.Join(all, " ")
}
