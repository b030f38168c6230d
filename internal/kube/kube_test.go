package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// fed is a node with one source, and a line for each event of a pod that it was sent.
type fed struct {
	*node.Node
	feed  *node.Feed
	calls []string
}

func newFed() *fed {
	n := node.New(node.Config{Logger: slog.New(slog.DiscardHandler)})
	return &fed{Node: n, feed: n.AddFeed(node.Endpoint{Runtime: node.Kubernetes})}
}

func (f *fed) send(events ...node.Event) {
	for _, event := range events {
		switch event := event.(type) {
		case node.PodsReplaced:
			call := "replace"
			for _, pod := range event.All {
				call += " " + pod.Name
			}
			f.calls = append(f.calls, call)
		case node.PodDescribed:
			f.calls = append(f.calls, "put "+event.Status.Name)
		case node.PodRemoved:
			f.calls = append(f.calls, "remove "+event.ID)
		}
	}
	f.feed.Send(events...)
}

// apply takes a translator's events, as from a source that is up.
func (f *fed) apply(events []node.Event) { f.send(append(events, node.Listed{})...) }

// only returns the node's one container.
func (f *fed) only(t *testing.T) *node.Container {
	t.Helper()
	all := f.Snapshot().Current()
	if len(all) != 1 {
		t.Fatalf("the node has %d containers, want 1", len(all))
	}
	return all[0]
}

func parse[T api.Object](t *testing.T, text string) T {
	t.Helper()
	var object T
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestFollowRefusesAnIncompleteConfig(t *testing.T) {
	for want, config := range map[string]Config{
		"needs the API server":   {UnscheduledPods: true},
		"workload-labels needs":  {Workloads: true},
		"--node-name is missing": {Kubeconfig: "unread"},
		"is not a node's name":   {Kubeconfig: "unread", NodeName: "$(NODE_NAME)", UnscheduledPods: true},
	} {
		if _, err := Follow(t.Context(), nil, config, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestTheAPIServerIsOnlyFollowedOnRequest(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	n := node.New(node.Config{Logger: logger})
	wait, err := Follow(t.Context(), n, Config{NodeName: "a", Resources: true}, logger)
	if err != nil || len(n.Snapshot().Endpoints()) > 0 {
		t.Fatalf("got %v, and follows %v", err, n.Snapshot().Endpoints())
	}
	wait()
	if !strings.Contains(log.String(), "--node-name") {
		t.Errorf("--node-name alone has no effect, and the log does not say so: %s", &log)
	}
}

func TestFollowHasAFeedForEachWatchUntilItEnds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("watch") {
			_, _ = io.WriteString(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
			return
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	logger := slog.New(slog.DiscardHandler)
	n := node.New(node.Config{Logger: logger})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	wait, err := Follow(ctx, n, Config{Kubeconfig: kubeconfigFor(t, server.URL), NodeName: "a", Resources: true, UnscheduledPods: true}, logger)
	if err != nil {
		t.Fatal(err)
	}
	n.Settle(ctx)
	stop()
	wait()
	var up []string
	for _, e := range n.Snapshot().Endpoints() {
		if e.Up && e.Runtime == node.Kubernetes {
			up = append(up, strings.TrimPrefix(e.Address, server.URL+" "))
		}
	}
	if want := []string{"(pods of a)", "(node a)", "(unscheduled pods)"}; !slices.Equal(up, want) {
		t.Errorf("got %+v, want %q to be up", n.Snapshot().Endpoints(), want)
	}
}

func TestAMissingNodeIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	n, resources := newFed(), &nodeResources{name: "a", logger: slog.New(slog.NewTextHandler(&log, nil))}
	described := parse[api.Node](t, `{"status": {"capacity": {"example.com/dongle": "2"}}}`)
	n.apply(resources.replace([]api.Node{described}))
	if got := n.Snapshot().Resources(); len(got) != 1 || log.Len() > 0 {
		t.Errorf("got %v, and logged %s", got, &log)
	}
	n.apply(resources.remove(described))
	n.apply(resources.replace(nil))
	if got := n.Snapshot().Resources(); len(got) != 0 || strings.Count(log.String(), "no such node") != 1 {
		t.Errorf("got %v, and logged %s", got, &log)
	}
}
