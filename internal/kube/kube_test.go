package kube

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// recorder is a sink that records its calls.
type recorder struct {
	calls     []string
	last      *node.Container
	resources []node.Resource
	holdings  []node.Holding
}

func (r *recorder) Replace(all []*node.Container) {
	words := []string{"replace"}
	for _, c := range all {
		words, r.last = append(words, c.Name), c
	}
	r.calls = append(r.calls, strings.Join(words, " "))
}

func (r *recorder) Put(c *node.Container)            { r.calls, r.last = append(r.calls, "put "+c.Name), c }
func (r *recorder) Remove(key node.Key)              { r.calls = append(r.calls, "remove "+key.ID) }
func (r *recorder) SetResources(all []node.Resource) { r.resources = all }
func (r *recorder) SetHoldings(all []node.Holding)   { r.holdings = all }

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
		"--node-name is missing": {Kubeconfig: "unread"},
		"is not a node's name":   {Kubeconfig: "unread", NodeName: "$(NODE_NAME)", UnscheduledPods: true},
	} {
		if err := Follow(t.Context(), nil, config, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func TestTheAPIServerIsOnlyFollowedOnRequest(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	inv := node.New(logger)
	if err := Follow(t.Context(), inv, Config{NodeName: "a", Resources: true}, logger); err != nil || len(inv.View().Endpoints()) > 0 {
		t.Errorf("got %v, and follows %v", err, inv.View().Endpoints())
	}
	if !strings.Contains(log.String(), "--node-name") {
		t.Errorf("--node-name alone has no effect, and the log does not say so: %s", &log)
	}
}

func TestAMissingNodeIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	sink, n := &recorder{}, &nodeResources{name: "a", logger: slog.New(slog.NewTextHandler(&log, nil))}
	node := parse[api.Node](t, `{"status": {"capacity": {"example.com/dongle": "2"}}}`)
	n.replace(sink, []api.Node{node})
	if len(sink.resources) != 1 || log.Len() > 0 {
		t.Errorf("got %v, and logged %s", sink.resources, &log)
	}
	n.remove(sink, node)
	n.replace(sink, nil)
	if len(sink.resources) != 0 || strings.Count(log.String(), "no such node") != 1 {
		t.Errorf("got %v, and logged %s", sink.resources, &log)
	}
}
