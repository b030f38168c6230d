package cli

import (
	"fmt"

	"container_exporter/internal/status"
)

// summaryLines counts the containers, and names the runtimes that are not up.
func summaryLines(node status.Node, view status.View) []string {
	count := status.Count(len(node.Containers), "container")
	if view.IsFiltered() {
		count = fmt.Sprintf("%d of %s shown", len(view.Choose(node.Containers)), count)
	}
	view.OnlyUnwell = true
	lines := []string{fmt.Sprintf("%s, %d unwell.", count, len(view.Choose(node.Containers)))}
	if len(node.Runtimes) == 0 {
		lines = append(lines, "The exporter knows no runtime; container_exporter doctor says why.")
	}
	for _, runtime := range node.Runtimes {
		if !runtime.Up {
			lines = append(lines, status.SafeText(runtimeLine(runtime)))
		}
	}
	return lines
}

// runtimeLine is for a runtime that is not up.
func runtimeLine(runtime status.Runtime) string {
	if runtime.Connecting {
		return fmt.Sprintf("%s at %s is connecting, so containers may be missing.", runtime.Name, runtime.Address)
	}
	return fmt.Sprintf("%s at %s is down, so this may be out of date: %s", runtime.Name, runtime.Address, runtime.Error)
}
