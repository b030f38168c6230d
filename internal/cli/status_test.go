package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/status"
)

func askStatus(t *testing.T, answer []byte, asJSON bool) (printed string, well bool, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) }))
	defer server.Close()
	var out strings.Builder
	well, err = runStatus(t.Context(), &config.Config{Client: config.Client{URL: server.URL}, JSON: asJSON, View: status.View{Order: status.ByStatus}}, &out)
	return out.String(), well, err
}

func encode(t *testing.T, node status.Node) []byte {
	text, err := json.Marshal(node)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

var troubled = status.Node{
	Time:     time.Unix(1, 0).UTC(),
	Runtimes: []status.Runtime{{Name: "containerd", Up: true}, {Name: "docker", Address: "/run/docker.sock", User: "ann", Error: "refused\n"}},
	Containers: []status.Container{
		{Name: "api", State: "running", CPUCores: new(0.5), MemoryBytes: new(uint64(3 << 20)), MemoryLimitBytes: new(uint64(1 << 30))},
		{Name: "db\x1b[2J\t", State: "exited", Restarts: 2, TroubleRank: 1, Conditions: []status.Condition{
			{Type: "Terminated", Reason: "Error", Message: "exit\u009b\x7f 3", Unwell: true, Alert: "ContainerFailed"},
			{Type: "UpgradePending", Reason: "ImageChanged", Message: "a new image", Exempt: "ignored"},
		}},
	},
}

func TestTable(t *testing.T) {
	const want = `NAME         STATE    RESTARTS  CPU   MEMORY             LIMIT  NET IN/OUT  READ/WRITE  DISK  PIDS  ALERT            CONDITION       REASON        MESSAGE
db\x1b[2J\t  exited   2         -     -                  -      -           -           -     -     ContainerFailed  Terminated      Error         exit\u009b\x7f 3
db\x1b[2J\t  exited   2         -     -                  -      -           -           -     -     exempt: ignored  UpgradePending  ImageChanged  a new image
api          running  0         0.50  3.0 MiB / 1.0 GiB  -      -           -           -     -     -                -               -             -

2 containers, 1 unwell.
docker at /run/docker.sock is down, so this may be out of date: refused\n
`
	if got, well, err := askStatus(t, encode(t, troubled), false); got != want || well || err != nil {
		t.Errorf("got %v, %v and\n%s", well, err, got)
	}
}

func TestTableHasCauses(t *testing.T) {
	node := status.Node{Time: troubled.Time, Containers: []status.Container{
		{Name: "again", State: "running", ExitReason: "OOMKilled", ExitCause: "Machine"},
		{Name: "down", State: "exited", Conditions: []status.Condition{{Type: "Terminated", Reason: "Error", Cause: "LivenessProbe"}}},
	}}
	got, _, err := askStatus(t, encode(t, node), false)
	for _, want := range []string{`again .* last exit: OOMKilled/Machine\n`, `down .* Terminated +Error/LivenessProbe `} {
		if err != nil || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("want %s; got %v and\n%s", want, err, got)
		}
	}
}

func TestConnectingRuntimeIsNotDown(t *testing.T) {
	node := status.Node{Time: troubled.Time, Runtimes: []status.Runtime{{Name: "docker", Address: "/run/docker.sock", Connecting: true}}}
	const want = "0 containers, 0 unwell.\ndocker at /run/docker.sock is connecting, so containers may be missing.\n"
	if got, well, err := askStatus(t, encode(t, node), false); got != want || !well || err != nil {
		t.Errorf("got %v, %v and\n%s", well, err, got)
	}
}

func TestJSONSaysConnectingOnlyWhileItIs(t *testing.T) {
	node := status.Node{Time: troubled.Time, Runtimes: []status.Runtime{{Name: "containerd", Up: true}, {Name: "docker", Connecting: true}}}
	printed, _, err := askStatus(t, encode(t, node), true)
	if err != nil || strings.Count(printed, "connecting") != 1 || !regexp.MustCompile(`"up": false,\s+"connecting": true`).MatchString(printed) {
		t.Errorf("got %v and\n%s", err, printed)
	}
}

func TestExitCodeTellsWhatIsKnown(t *testing.T) {
	containers := []status.Container{{Name: "api"}, {Name: "db", Conditions: []status.Condition{{Unwell: true}}}}
	for name, c := range map[string]struct {
		runtime status.Runtime
		view    status.View
		well    bool
		err     string
	}{
		"root's runtime is down":   {runtime: status.Runtime{Name: "docker"}, err: "while docker is down"},
		"a user's runtime is down": {runtime: status.Runtime{Name: "docker", User: "ann"}, view: status.View{Filter: "api"}, well: true},
		"the API server is down":   {runtime: status.Runtime{Name: "kubernetes"}},
		"the chosen one is unwell": {runtime: status.Runtime{Up: true}, view: status.View{Filter: "db"}},
		"the chosen one is well":   {runtime: status.Runtime{Up: true}, view: status.View{Filter: "api", OnlyUnwell: true}, well: true},
		"none is chosen":           {runtime: status.Runtime{Up: true}, view: status.View{Filter: "bd"}, err: "no container matches"},
	} {
		well, err := judge(status.Node{Runtimes: []status.Runtime{c.runtime}, Containers: containers}, c.view)
		if well != c.well || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%s: got %v, %v", name, well, err)
		}
	}
}

func TestWholeNameSinglesOutOneOfSeveral(t *testing.T) {
	node := status.Node{Containers: []status.Container{{Name: "db-backup"}, {Name: "db", Labels: map[string]string{"note": "\x1b"}}}}
	for filter, want := range map[string]string{"db": "name: db\nrestarts: 0\nlabel: note=\\x1b", "back": "name: db-backup\nrestarts: 0", "d": ""} {
		_, got, _ := strings.Cut(strings.Join(bodyLines(node, status.View{Filter: filter}, 0), "\n"), "\n\n")
		if got != want {
			t.Errorf("%s: got %q, want %q", filter, got, want)
		}
	}
}

func TestTableFitsAnyWidth(t *testing.T) {
	node := troubled
	node.Containers = append([]status.Container{{Name: strings.Repeat("名前", 30), Disk: &status.Disk{TotalBytes: new(uint64(7))}}}, node.Containers...)
	for width := 1; width < 250; width++ {
		lines := tableLines(node, status.View{Order: status.ByDisk}, width)
		if widest := slices.MaxFunc(lines, func(a, b string) int { return runewidth.StringWidth(a) - runewidth.StringWidth(b) }); runewidth.StringWidth(widest) > width {
			t.Errorf("%q is wider than %d", widest, width)
		}
		if text := strings.Join(lines, "\n"); width >= 70 && (!strings.Contains(text, "7 B") || !strings.Contains(text, "ImageChanged") || !strings.Contains(text, "a new image")) {
			t.Errorf("%d columns lack the sorted value or a reason:\n%s", width, text)
		}
	}
}

func TestNarrowTableTellsNamesApartAndLeadsToTheWholeMessage(t *testing.T) {
	failed := []status.Condition{{Type: "Terminated", Reason: "Error", Message: strings.Repeat("a long message ", 10), Unwell: true}}
	node := status.Node{Containers: []status.Container{
		{Name: "container-exporter-grafana-1", State: "exited", Conditions: failed},
		{Name: "container-exporter-prometheus-1", State: "exited", Conditions: failed},
	}}
	got := strings.Join(bodyLines(node, status.View{}, 50), "\n")
	if !regexp.MustCompile(`\ncont\S*…\S*grafana-1 .*\ncont\S*…\S*prometheus-1 .*…\n\nAdd --filter=NAME `).MatchString(got) {
		t.Errorf("got\n%s", got)
	}
	if got := strings.Join(bodyLines(node, status.View{}, 400), "\n"); strings.Contains(got, "--filter") {
		t.Errorf("nothing is cut, and yet:\n%s", got)
	}
}

func TestJSONKeepsTextAndHoldsNoControlCharacter(t *testing.T) {
	printed, _, err := askStatus(t, encode(t, troubled), true)
	var got status.Node
	if err != nil || json.Unmarshal([]byte(printed), &got) != nil || !reflect.DeepEqual(got, troubled) || strings.ContainsAny(printed, "\x1b\x7f\u009b") {
		t.Errorf("got %v and %q", err, printed)
	}
}

func TestConditionThatIsNoFaultIsWell(t *testing.T) {
	node := status.Node{Time: troubled.Time, Containers: []status.Container{{Conditions: []status.Condition{{Type: "Terminated", Reason: "Completed"}}}}}
	if printed, well, err := askStatus(t, encode(t, node), false); !well || err != nil {
		t.Errorf("got %v, %v and\n%s", well, err, printed)
	}
}

func TestAnotherProgramsAnswerIsAnError(t *testing.T) {
	for _, answer := range []string{"<html>", `{"status":"ok"}`, ""} {
		if _, well, err := askStatus(t, []byte(answer), false); well || err == nil {
			t.Errorf("%q: got %v, %v", answer, well, err)
		}
	}
}

func TestHealthOffIsNoAnswer(t *testing.T) {
	_, _, err := askStatus(t, encode(t, status.Node{Time: time.Unix(1, 0), HealthOff: true}), false)
	if err == nil || !strings.Contains(err.Error(), "--collector.health") {
		t.Errorf("got %v", err)
	}
}
