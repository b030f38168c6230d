package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/report"
)

func askStatus(t *testing.T, answer []byte, asJSON bool) (printed string, well bool, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) }))
	defer server.Close()
	var out strings.Builder
	well, err = runStatus(t.Context(), &config.Config{Client: config.Client{URL: server.URL}, JSON: asJSON}, &out)
	return out.String(), well, err
}

func encode(t *testing.T, node report.Node) []byte {
	text, err := json.Marshal(node)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

var troubled = report.Node{
	Time:     time.Unix(1, 0).UTC(),
	Runtimes: []report.Runtime{{Name: "containerd", Up: true}, {Name: "docker", Address: "/run/docker.sock", Error: "refused\n"}},
	Containers: []report.Container{
		{Name: "api", State: "running", CPUCores: new(0.5), MemoryBytes: new(uint64(3 << 20)), MemoryLimitBytes: new(uint64(1 << 30))},
		{Name: "db\x1b[2J\t", State: "exited", Restarts: 2, Conditions: []report.Condition{
			{Type: "Terminated", Reason: "Error", Message: "exit\u009b\x7f 3", Unwell: true},
			{Type: "UpgradePending", Reason: "ImageChanged", Message: "a new image"},
		}},
	},
}

func TestTable(t *testing.T) {
	const want = `NAME         STATE    RESTARTS  CPU   MEMORY             DISK  CONDITION       REASON        MESSAGE
db\x1b[2J\t  exited   2         -     -                  -     Terminated      Error         exit\u009b\x7f 3
db\x1b[2J\t  exited   2         -     -                  -     UpgradePending  ImageChanged  a new image
api          running  0         0.50  3.0 MiB / 1.0 GiB  -     -               -             -

2 containers, 1 unwell.
docker at /run/docker.sock is down, so this may be out of date: refused\n
`
	if got, well, err := askStatus(t, encode(t, troubled), false); got != want || well || err != nil {
		t.Errorf("got %v, %v and\n%s", well, err, got)
	}
}

func TestJSONKeepsTextAndHoldsNoControlCharacter(t *testing.T) {
	printed, _, err := askStatus(t, encode(t, troubled), true)
	var got report.Node
	if err != nil || json.Unmarshal([]byte(printed), &got) != nil || !reflect.DeepEqual(got, troubled) || strings.ContainsAny(printed, "\x1b\x7f\u009b") {
		t.Errorf("got %v and %q", err, printed)
	}
}

func TestConditionThatIsNoFaultIsWell(t *testing.T) {
	node := report.Node{Time: troubled.Time, Containers: []report.Container{{Conditions: []report.Condition{{Type: "Terminated", Reason: "Completed"}}}}}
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
	_, _, err := askStatus(t, encode(t, report.Node{Time: time.Unix(1, 0), HealthOff: true}), false)
	if err == nil || !strings.Contains(err.Error(), "--collector.health") {
		t.Errorf("got %v", err)
	}
}
