package status

import (
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Duration gives a time to about three digits: "12ms", "1.25s", "3m5s".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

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
