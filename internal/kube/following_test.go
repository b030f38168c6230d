package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

// fakeAPIServer lists and watches the pods that a test gives it.
type fakeAPIServer struct {
	events sourcetest.Events[string]

	mu   sync.Mutex
	pods map[string]string
	// log has every event. A resourceVersion is a place in it.
	log   []string
	lists int
}

func (s *fakeAPIServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	if !r.URL.Query().Has("watch") {
		defer s.mu.Unlock()
		s.lists++
		items := strings.Join(slices.Sorted(maps.Values(s.pods)), ",")
		_, _ = fmt.Fprintf(w, `{"metadata": {"resourceVersion": "%d"}, "items": [%s]}`, len(s.log), items)
		return
	}
	send := func(events string) error {
		_, _ = io.WriteString(w, events) // The flush reports a failure.
		return http.NewResponseController(w).Flush()
	}
	// The watch begins after its version, and so leaves out the held events that are older.
	version, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	missed, earlier := strings.Join(s.log[version:], ""), slices.Clone(s.log)
	subscribed := func() {
		s.mu.Unlock()
		_ = send(missed)
	}
	_ = s.events.Serve(r.Context(), subscribed, func(event string) error {
		if slices.Contains(earlier, event) {
			return nil
		}
		return send(event)
	})
	_ = send(event("ERROR", `{"kind": "Status", "code": 500}`))
}

func (s *fakeAPIServer) change(kind api.EventType, name string, state sketch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state.name = name
	state.metadata += fmt.Sprintf(`"resourceVersion": "%d",`, len(s.log)+1)
	s.pods[name] = state.json()
	s.log = append(s.log, event(string(kind), s.pods[name]))
	s.events.Publish(s.log[len(s.log)-1])
	if kind == api.Deleted {
		delete(s.pods, name)
	}
}

// describe gives all that the node has from the API server. It leaves out the failed pods that are
// gone, which only one who watched can know.
func describe(n *fed) string {
	snapshot := n.Snapshot()
	pods := map[string]*node.PodStatus{}
	for _, c := range snapshot.Current() {
		if status := c.Pod.Status; status.Failure == nil || !status.Deleting {
			pods[status.ID] = status
		}
	}
	text, _ := json.MarshalIndent(pods, "", " ")
	holdings, _ := snapshot.Holdings()
	return fmt.Sprintf("%s\n%v", text, holdings)
}

// followPods returns when the source has listed. It reconnects with no backoff.
func followPods(t *rapid.T, client *api.Client) *fed {
	n, pods := newFed(), newNodePods()
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		for ctx.Err() == nil {
			_ = newSource(client, api.PodsOn("a"), pods).connect(ctx, n.send)
		}
	})
	t.Cleanup(func() {
		stop()
		following.Wait()
	})
	n.Settle(ctx)
	return n
}

func TestFollowingEqualsAFreshListing(t *testing.T) {
	states := []sketch{
		{}, {status: ready}, {status: running}, {status: backOff}, {status: running, metadata: deleting},
		{phase: "Succeeded"}, {phase: "Failed", podStatus: evicted},
	}
	// A watch loses events only when it breaks.
	sourcetest.CheckUnder(t, []sourcetest.Loss{sourcetest.NoLoss, sourcetest.BrokenStream}, func(t *rapid.T, loss sourcetest.Loss) {
		f := &fakeAPIServer{pods: map[string]string{}}
		server := httptest.NewServer(f)
		t.Cleanup(server.Close)
		client, err := api.NewClient(api.Credentials{Kubeconfig: kubeconfigFor(t, server.URL)}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		var followed *fed
		steps := rapid.IntRange(1, 40).Draw(t, "steps")
		begin := rapid.IntRange(0, steps-1).Draw(t, "begin")
		for step := range steps {
			if step == begin {
				followed = followPods(t, client)
			}
			name, state := rapid.SampledFrom([]string{"web", "db", "job"}).Draw(t, "pod"), rapid.SampledFrom(states).Draw(t, "state")
			actions := f.events.Faults(loss)
			if f.pods[name] == "" {
				actions["add"] = func() { f.change(api.Added, name, state) }
			} else {
				actions["change"] = func() { f.change(api.Modified, name, state) }
				actions["delete"] = func() { f.change(api.Deleted, name, state) }
			}
			actions.DoOne(t)
		}
		f.events.Release(nil)
		fresh := followPods(t, client)
		sourcetest.Eventually(t, func() error {
			if diff := cmp.Diff(describe(fresh), describe(followed)); diff != "" {
				return fmt.Errorf("(-fresh +followed):\n%s", diff)
			}
			return nil
		})
		f.mu.Lock()
		defer f.mu.Unlock()
		if loss == sourcetest.NoLoss && f.lists != 2 {
			t.Fatalf("two sources listed %d times, so the events may have done nothing", f.lists)
		}
	})
}
