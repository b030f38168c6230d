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
	well, err = runStatus(t.Context(), &config.Config{Client: config.Client{URL: server.URL}, JSON: asJSON, Order: status.ByStatus}, &out)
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
	Runtimes: []status.Runtime{{Name: "containerd", Up: true}, {Name: "docker", Address: "/run/docker.sock", Error: "refused\n"}},
	Containers: []status.Container{
		{Name: "api", State: "running", CPUCores: new(0.5), MemoryBytes: new(uint64(3 << 20)), MemoryLimitBytes: new(uint64(1 << 30))},
		{Name: "db\x1b[2J\t", State: "exited", Restarts: 2, Conditions: []status.Condition{
			{Type: "Terminated", Reason: "Error", Message: "exit\u009b\x7f 3", Unwell: true},
			{Type: "UpgradePending", Reason: "ImageChanged", Message: "a new image"},
		}},
	},
}

func TestTable(t *testing.T) {
	const want = `NAME         STATE    RESTARTS  CPU   MEMORY             NET IN/OUT  READ/WRITE  DISK  PIDS  CONDITION       REASON        MESSAGE
db\x1b[2J\t  exited   2         -     -                  -           -           -     -     Terminated      Error         exit\u009b\x7f 3
db\x1b[2J\t  exited   2         -     -                  -           -           -     -     UpgradePending  ImageChanged  a new image
api          running  0         0.50  3.0 MiB / 1.0 GiB  -           -           -     -     -               -             -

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

func TestGroupsAndTheirTotals(t *testing.T) {
	node := status.Node{Containers: []status.Container{
		{Name: "lone", CPUCores: new(0.4)},
		{Name: "web", Group: "shop", CPUCores: new(0.2)},
		{Name: "db", Group: "shop", CPUCores: new(0.3)},
		{Name: "smtp", Group: "tools", Conditions: []status.Condition{{Unwell: true}}},
	}}
	for want, settings := range map[string]config.Config{
		"[tools] - smtp - [shop] 0.50 db 0.30 web 0.20 [no project] 0.40 lone 0.40": {Order: status.ByStatus, Grouped: true},
		"[shop] 0.50 db 0.30 web 0.20 [no project] 0.40 lone 0.40 [tools] - smtp -": {Order: status.ByCPU, Grouped: true},
		"lone 0.40 db 0.30 web 0.20 smtp -":                                         {Order: status.ByCPU},
	} {
		var got []string
		for _, line := range tableLines(node, &settings, 0)[1:] {
			cells := regexp.MustCompile(`  +`).Split(line, -1)
			got = append(got, cells[0], cells[3])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestDiskColumn(t *testing.T) {
	sharing := &status.Disk{TotalBytes: new(uint64(301 << 20)), SharedBytes: 300 << 20, Volumes: []status.Volume{{Bytes: 300 << 20, SharedID: 1}}}
	node := status.Node{Containers: []status.Container{
		{Name: "db", Group: "shop", Disk: sharing},
		{Name: "web", Group: "shop", Disk: sharing},
		{Name: "new", Group: "tools", Disk: &status.Disk{LayerBytes: new(uint64(1 << 30))}},
		{Name: "smtp", Group: "tools", Disk: &status.Disk{TotalBytes: new(uint64(400 << 20))}},
	}}
	var got []string
	for _, line := range tableLines(node, &config.Config{Order: status.ByDisk, Grouped: true}, 0)[1:] {
		cells := regexp.MustCompile(`  +`).Split(line, -1)
		got = append(got, cells[0]+" "+cells[7])
	}
	want := []string{"[shop] 302 MiB", "db 301 MiB (300 MiB shared)", "web 301 MiB (300 MiB shared)", "[tools] -", "smtp 400 MiB", "new -"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableFitsAnyWidth(t *testing.T) {
	node := troubled
	node.Containers = append([]status.Container{{Name: strings.Repeat("名前", 30), Disk: &status.Disk{TotalBytes: new(uint64(7))}}}, node.Containers...)
	for width := 1; width < 250; width++ {
		lines := tableLines(node, &config.Config{Order: status.ByDisk}, width)
		if widest := slices.MaxFunc(lines, func(a, b string) int { return runewidth.StringWidth(a) - runewidth.StringWidth(b) }); runewidth.StringWidth(widest) > width {
			t.Errorf("%q is wider than %d", widest, width)
		}
		if text := strings.Join(lines, "\n"); width >= 70 && (!strings.Contains(text, "7 B") || !strings.Contains(text, "ImageChanged")) {
			t.Errorf("%d columns lack the sorted value or a reason:\n%s", width, text)
		}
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
