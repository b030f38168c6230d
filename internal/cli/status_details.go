package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"container_exporter/internal/status"
)

// singledOut returns the one container that a filter matches, or else the one whose name it is.
func singledOut(node status.Node, view status.View) (status.Container, bool) {
	filter := strings.TrimSpace(view.Filter)
	chosen := view.Choose(node.Containers)
	if len(chosen) > 1 {
		chosen = slices.DeleteFunc(chosen, func(c status.Container) bool { return c.Name != filter })
	}
	if filter == "" || len(chosen) != 1 {
		return status.Container{}, false
	}
	return chosen[0], true
}

// detailLines has all that the page's open row has but its graphs. Nothing is cut.
func detailLines(c status.Container) (lines []string) {
	add := func(name, text string) {
		if text != "" {
			lines = append(lines, status.SafeText(name+": "+text))
		}
	}
	row := &tableRow{Container: c}
	add("name", c.Name)
	add("image", c.Image)
	add("state", stateCell(row))
	for _, condition := range c.Conditions {
		add("condition", condition.Type+", "+withCause(condition.Reason, condition.Cause)+": "+condition.Message)
		add("alert", alertText(condition))
	}
	add("restarts", strconv.Itoa(c.Restarts))
	add("CPU cores", withLimit(c.CPUCores, c.CPULimitCores, status.Cores))
	add("memory", memoryCell(row))
	add("PIDs", withLimit(c.PIDs, c.PIDsLimit, formatCount))
	add("nearest limit", limitCell(row))
	add("network, in and out", networkCell(row))
	add("disk I/O, read and written", rates(c.IO))
	add("disk use", diskCell(row))
	for _, detail := range c.Details {
		add(detail.Name, detail.Text)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		add("label", name+"="+c.Labels[name])
	}
	return lines
}
