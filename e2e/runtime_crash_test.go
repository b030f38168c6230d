package e2e

import (
	"errors"
	"testing"

	"container_exporter/e2e/lab"
)

// While Docker is down, only the kernel can tell that a run has ended.
func TestRunsEndWhileDockerIsDown(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		_, docker := startBothRuntimes(t)
		r := plainDocker()
		steady := r.start(t, "steady", nil, "sleep 600")
		failing := r.startControlled(t, "failing")
		completing := r.startControlled(t, "completing")
		exporter := lab.StartExporter(t)
		for _, container := range []lab.Labels{steady, failing.labels, completing.labels} {
			awaitState(t, exporter, container, "running")
		}
		docker.Kill(t)
		r.awaitUp(t, exporter, 0)

		t.Run("the cgroup is gone", func(t *testing.T) {
			completing.send(t, "exit 0")
			completing.awaitExit(t)
			completing.cgroup.remove(t)
			metrics := exporter.Scrape(t)
			noError(t, checkEndedUnreported(metrics, completing.labels))
			noError(t, checkState(metrics, failing.labels, "running"))
		})
		t.Run("the process has exited", func(t *testing.T) {
			failing.send(t, "exit 3")
			exporter.Until(t, func(m lab.Metrics) error { return checkEndedUnreported(m, failing.labels) })
		})
		t.Run("the others still run", func(t *testing.T) {
			noError(t, checkState(awaitBareConditions(t, exporter, steady), steady, "running"))
		})
		t.Run("Docker is back", func(t *testing.T) {
			docker.Start(t)
			awaitExitCode(t, exporter, failing.labels, "Error", 3)
			metrics := awaitExitCode(t, exporter, completing.labels, "Completed", 0)
			noError(t, checkState(metrics, steady, "running"))
		})
	})
}

// checkEndedUnreported holds for a run whose end only the kernel has shown.
func checkEndedUnreported(metrics lab.Metrics, container lab.Labels) error {
	return errors.Join(
		checkState(metrics, container, "exited"),
		checkEnding(metrics, container, "Unknown"),
		metrics.CheckAbsent("container_exit_code", container),
	)
}
