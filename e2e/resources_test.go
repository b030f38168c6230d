package e2e

import (
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestCountedResourcesOnABareNode(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"dockerd"}}, func(t *testing.T) {
		lab.StartDocker(t)
		exporter := lab.StartExporter(t, "--resource", "foo=5", "--resource=example.com/Bar=1Ki")
		awaitRequested := func(want float64) lab.Metrics {
			t.Helper()
			return exporter.Until(t, func(m lab.Metrics) error { return checkCounts(m, "foo", 5, want) })
		}
		awaitRequested(0)

		lab.Docker(t, "create", "--name=idle", "--label=foo=100", lab.Image)
		lab.DockerRun(t, "muddled", []string{"--label=foo=1500m"})
		lab.DockerRun(t, "two", []string{"--label=foo=2", "--label=example.com/Bar=1k", "--label=undeclared=1"})
		lab.Ctr{}.Run(t, "four", []string{"--label=foo=4000m"})
		m := awaitRequested(6) // More than there is, as nothing enforces it.
		if err := checkCounts(m, "example.com/Bar", 1024, 1000); err != nil {
			t.Error(err)
		}
		m.Expect(t, "container_resource_requests", lab.Labels{"resource": "foo", "name": "two"}, lab.Is(2))
		m.Expect(t, "container_resource_requests", lab.Labels{"resource": "foo", "name": "four"}, lab.Is(4))
		if requests := m.Select("container_resource_requests", nil); len(requests) != 3 {
			t.Errorf("want 3 requests; got:\n%v", requests)
		}

		lab.Docker(t, "kill", "two")
		awaitRequested(4)
		lab.Ctr{}.Remove(t, "four")
		m = awaitRequested(0)
		if err := m.CheckAbsent("container_resource_requests", nil); err != nil {
			t.Error(err)
		}

		m.Expect(t, "container_exporter_errors_total", lab.Labels{"cause": "resource_label"}, lab.AtLeast(1))
		if log := exporter.Log(); strings.Count(log, "not a whole number") != 1 || !strings.Contains(log, "muddled") {
			t.Errorf("want the bad label logged once, with its container:\n%s", log)
		}
	})
}
