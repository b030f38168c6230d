// Package humanize puts a report as people read it, the same on the page and in the terminal.
package humanize

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"container_exporter/internal/report"
)

// Bytes gives a size in binary units, to about three digits: "512 B", "1.5 GiB", "230 MiB".
func Bytes(bytes uint64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	size := float64(bytes)
	for size >= 1023.5 { // It would be rounded to 1024.
		size /= 1024
		units = units[1:]
	}
	if size < 9.95 && units[0] != "B" {
		return fmt.Sprintf("%.1f %s", size, units[0])
	}
	return fmt.Sprintf("%.0f %s", size, units[0])
}

// Cores gives CPU use to a hundredth of a core.
func Cores(cores float64) string { return strconv.FormatFloat(cores, 'f', 2, 64) }

// Count gives a number with its noun: "1 container", "2 containers".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// IsUnwell tells whether one of a container's conditions is a fault.
func IsUnwell(c report.Container) bool {
	return slices.ContainsFunc(c.Conditions, func(condition report.Condition) bool { return condition.Unwell })
}

// UnwellFirst returns the containers by name, the unwell ones first, and how many those are.
func UnwellFirst(containers []report.Container) (sorted []report.Container, unwell int) {
	var sick, well []report.Container
	for _, c := range slices.SortedFunc(slices.Values(containers), func(a, b report.Container) int { return cmp.Compare(a.Name, b.Name) }) {
		if IsUnwell(c) {
			sick = append(sick, c)
		} else {
			well = append(well, c)
		}
	}
	return append(sick, well...), len(sick)
}
