package status

import (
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
