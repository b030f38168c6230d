package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
)

// Cores gives CPU use to a hundredth of a core.
func Cores(cores float64) string { return strconv.FormatFloat(cores, 'f', 2, 64) }

// Count gives a number with its noun: "1 container", "2 containers".
func Count(n int, noun string) string {
	return english.Plural(n, noun, "")
}

// IsUnwell tells whether one of a container's conditions is a fault.
func IsUnwell(c Container) bool {
	return slices.ContainsFunc(c.Conditions, func(condition Condition) bool { return condition.Unwell })
}

// UnwellFirst returns the containers by name, the unwell ones first, and how many those are.
func UnwellFirst(containers []Container) (sorted []Container, unwell int) {
	var faulty, well []Container
	for _, c := range slices.SortedFunc(slices.Values(containers), func(a, b Container) int { return cmp.Compare(a.Name, b.Name) }) {
		if IsUnwell(c) {
			faulty = append(faulty, c)
		} else {
			well = append(well, c)
		}
	}
	return append(faulty, well...), len(faulty)
}
