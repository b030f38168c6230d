package collector

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func TestNoModeServesASecret(t *testing.T) {
	registry := relabel.NewRegistry()
	for _, name := range registry.Names() {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			mode, err := registry.Lookup(name)
			n.check(err)
			n.cgroup("/default/web", nil)
			web := running("web", 10)
			web.Labels = map[string]string{
				"homepage.widget.key": "sesame", "named.key": "revealed",
				// Its "@" lies past the limit, so the password is found only before the cut.
				"long": "app:" + strings.Repeat("sesame", maxValueLength) + "@tcp(db)/shop",
			}
			n.start(name, Config{Mode: mode, KeepLabel: func(string) bool { return true }, RevealLabels: []string{"named.key"}}, web)
			for _, served := range []string{n.text(), n.reportJSON()} {
				if strings.Contains(served, "sesame") || !strings.Contains(served, "app:REDACTED@tcp(db)/shop") || !strings.Contains(served, "revealed") {
					t.Errorf("want the secrets redacted, but for the one that is named: %.2000s", served)
				}
			}
		})
	}
}

func TestReportHasNoCommandLine(t *testing.T) {
	const failure = `exec: "app sesame": permission denied`
	notStarted, ended := exited(running("a", 10), 128), exited(running("b", 11), 1)
	notStarted.Exit.NotStarted = true
	notStarted.Exit.Message = failure
	ended.Exit.Message = failure
	n := newNode(t)
	n.start(relabel.Raw, Config{}, notStarted, ended)
	n.follow(node.Docker).Send(node.Failed{Err: errors.New(failure)})
	n.follow(node.Kubernetes).Send(node.Listed{}, node.PodDescribed{Status: &node.PodStatus{
		PodName:    node.PodName{Name: "pod"},
		Containers: []node.ContainerStatus{{Name: "c", Waiting: &node.Reason{Word: "RunContainerError", Message: failure}}},
	}})
	if served := n.reportJSON(); strings.Contains(served, "sesame") || strings.Count(served, "exec: REDACTED: permission denied") != 4 {
		t.Errorf("want four causes and no command line: %s", served)
	}
}

// reportJSON does not wait for rates.
func (n *fakeNode) reportJSON() string {
	n.Helper()
	ctx, cancel := context.WithCancel(n.Context())
	cancel()
	encoded, err := json.Marshal(n.collector.Report(ctx))
	n.check(err)
	return string(encoded)
}
