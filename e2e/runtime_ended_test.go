package e2e

import (
	"fmt"
	"testing"

	"container_exporter/e2e/lab"
	"container_exporter/internal/node"
)

// Running a thousand jobs would take minutes, so Docker starts with them in its state. Only those
// that pass the limit are run.
func TestEndedSeriesAreLimited(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const jobsPastLimit = 3
		docker := lab.StartDockerOnGraphDriver(t)
		original := lab.DockerRun(t, "original", []string{"--network=none"})
		lab.Docker(t, "kill", original)
		docker.Stop(t)
		for i := range node.MaxEnded - 1 {
			saveExited(t, original, fmt.Sprintf("%064x", i), fmt.Sprint("saved", i), 0, 0)
		}
		docker.Start(t)

		exporter := lab.StartExporter(t)
		checkFull := func(m lab.Metrics) error {
			ended := m.Select("container_last_seen", lab.Labels{"image": lab.Image})
			if len(ended) != node.MaxEnded {
				return fmt.Errorf("%d ended series are served, want %d", len(ended), node.MaxEnded)
			}
			return nil
		}
		exporter.Until(t, checkFull)

		for i := range jobsPastLimit {
			job, err := plainDocker().runToEnd(fmt.Sprint("job", i), nil, "exit 3", 3)
			noError(t, err)
			metrics := awaitExitCode(t, exporter, job, "Error", 3)
			metrics.Expect(t, "container_last_seen", job, lab.Present())
			if err := checkFull(metrics); err != nil {
				t.Errorf("after %v: %v", job, err)
			}
		}
	})
}
