package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"container_exporter/e2e/lab"
)

// checkState holds if the container has that state and no other.
func checkState(metrics lab.Metrics, container lab.Labels, state string) error {
	got := metrics.Select("container_state", container).LabelValues("state")
	if !slices.Equal(got, []string{state}) {
		return fmt.Errorf("the state of %v is %q, want %s", container, got, state)
	}
	return nil
}

func awaitState(t *testing.T, exporter *lab.Exporter, container lab.Labels, state string) {
	t.Helper()
	exporter.Until(t, func(m lab.Metrics) error { return checkState(m, container, state) })
}

// awaitExitCode waits until the container has exited, with that reason and that code.
func awaitExitCode(t *testing.T, exporter *lab.Exporter, container lab.Labels, reason string, code float64) lab.Metrics {
	t.Helper()
	return exporter.Until(t, func(m lab.Metrics) error {
		return errors.Join(
			checkState(m, container, "exited"),
			checkEnding(m, container, reason),
			m.Check("container_exit_code", container, lab.Is(code)),
		)
	})
}
