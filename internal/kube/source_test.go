package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/source/sourcetest"
)

// exchange is a request that a test expects, in short, and its answer.
type exchange struct {
	request string
	code    int
	body    string
}

func listing(metadata string, names ...string) string {
	var items []string
	for _, name := range names {
		items = append(items, podAt(name, "0"))
	}
	return `{"kind": "PodList", "metadata": {` + metadata + `}, "items": [` + strings.Join(items, ",") + `]}`
}

func podAt(name, version string) string {
	return fmt.Sprintf(`{"metadata": {"namespace": "n", "name": %[1]q, "uid": %[1]q, "resourceVersion": %q},
		"spec": {"containers": [{"name": "c"}]}}`, name, version)
}

func event(kind, object string) string { return `{"type": "` + kind + `", "object": ` + object + "}\n" }

// play watches pods on a scripted server, and returns the error that ended the connection.
func play(t *testing.T, script ...exchange) (*fed, error) {
	t.Helper()
	var played atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, verb := r.URL.Query(), "list"
		if query.Has("watch") {
			verb = "watch"
		}
		got := verb + " " + query.Get("resourceVersion") + query.Get("continue")
		step := int(played.Add(1)) - 1
		if step >= len(script) || got != script[step].request || query.Get("fieldSelector") != "spec.nodeName=a" {
			t.Errorf("request %d is not the one expected: %s", step, r.URL)
			w.WriteHeader(http.StatusTeapot)
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(script[step].code)
		_, _ = io.WriteString(w, script[step].body)
	}))
	defer server.Close()

	client, err := api.NewClient(api.Credentials{Kubeconfig: kubeconfigFor(t, server.URL)}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	n := newFed()
	err = newSource(client, api.PodsOn("a"), newNodePods()).connect(t.Context(), n.send)
	if int(played.Load()) != len(script) {
		t.Errorf("ended after %d of %d requests: %v", played.Load(), len(script), err)
	}
	return n, err
}

func kubeconfigFor(t sourcetest.T, server string) string {
	t.Helper()
	path := filepath.Join(sourcetest.ShortDir(t), "kubeconfig")
	content := `{current-context: a, clusters: [{name: a, cluster: {server: "` + server + `"}}], contexts: [{name: a, context: {cluster: a}}]}`
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWatchesResumeWithoutGoingDown(t *testing.T) {
	t.Parallel()
	n, err := play(t,
		exchange{"list 0", 200, listing(`"resourceVersion": "5", "continue": "more"`, "a")},
		exchange{"list more", 200, listing(`"resourceVersion": "5"`, "b")},
		exchange{"watch 5", 200, event("ADDED", podAt("c", "6")) + event("BOOKMARK", `{"metadata": {"resourceVersion": "9"}}`)},
		exchange{"watch 9", 200, event("DELETED", podAt("a", "10")) + `{"type": "ADDED", "obj`},
		exchange{"watch 10", 200, event("ERROR", `{"kind": "Status", "code": 410, "reason": "Expired"}`)},
		exchange{"list 0", 200, listing(`"resourceVersion": "20"`, "d")},
		exchange{"watch 20", 200, event("MODIFIED", podAt("d", "21"))},
		exchange{"watch 21", 503, "<html>"},
	)
	want := []string{"replace a b", "put c", "remove a", "replace d"}
	if !slices.Equal(n.calls, want) {
		t.Errorf("got %q, want %q", n.calls, want)
	}
	if !api.HasStatus(err, http.StatusServiceUnavailable) {
		t.Errorf("ended with %v", err)
	}
}

func TestFailuresEndTheConnectionWithTheCause(t *testing.T) {
	t.Parallel()
	listed, closed := exchange{"list 0", 200, listing(`"resourceVersion": "5"`)}, exchange{"watch 5", 200, ""}
	gone := exchange{"watch 5", 410, ""}
	for want, c := range map[string]struct {
		script         []exchange
		permission, up bool
	}{
		`grant the verb "list" on the resource "pods"`:  {script: []exchange{{"list 0", 403, ""}}, permission: true},
		`grant the verb "watch" on the resource "pods"`: {script: []exchange{listed, {"watch 5", 403, ""}}, permission: true},
		"does not accept the credentials":               {script: []exchange{{"list 0", 401, ""}}, permission: true},
		"answered 429: slow down":                       {script: []exchange{{"list 0", 429, `{"message": "slow down"}`}}},
		"answered 302":                                  {script: []exchange{{"list 0", 302, ""}}},
		"answered 410":                                  {script: slices.Repeat([]exchange{listed, gone}, maxEmptyWatches)},
		"4 watches in a row ended at once":              {script: []exchange{listed, closed, closed, closed, closed}, up: true},
		"invalid character":                             {script: []exchange{listed, {"watch 5", 200, "<html>"}}, up: true},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			n, err := play(t, c.script...)
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrPermission) != c.permission {
				t.Errorf("ended with %v", err)
			}
			if up := n.feed.Endpoint().Up; up != c.up {
				t.Errorf("the node was told %q", n.calls)
			}
		})
	}
}

func TestBackoffGrowsToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s source[api.Pod]
		for _, milliseconds := range []int{0, 500, 1000, 2000, 4000, 8000, 16000, 16000} {
			most := time.Duration(milliseconds) * time.Millisecond
			began := time.Now() // synctest's fake clock, which only the backoff advances.
			if err := s.backOff(t.Context()); err != nil || time.Since(began) < most/2 || time.Since(began) > most {
				t.Errorf("paused %v, want %v to %v: %v", time.Since(began), most/2, most, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := s.backOff(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("after the end of the context: %v", err)
		}
	})
}
