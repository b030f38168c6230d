package status

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// The page writes its figures as these functions do. testdata/views.json holds both to the same cases.

// Cores gives CPU use to a hundredth of a core.
func Cores(cores float64) string { return strconv.FormatFloat(math.Round(100*cores)/100, 'f', 2, 64) }

// Bytes gives a size in binary units.
func Bytes(n uint64) string { return humanize.IBytes(n) }

// Rate gives bytes a second.
func Rate(perSecond float64) string { return Bytes(uint64(perSecond)) + "/s" }

// Percent gives a ratio as the nearest whole percentage.
func Percent(ratio float64) string {
	return strconv.FormatFloat(math.Round(100*ratio), 'f', 0, 64) + "%"
}

// PercentFull rounds up, as df does.
func PercentFull(ratio float64) string {
	const floatError = 1e-9 // 100 times 0.07 is more than 7.
	return Percent(math.Ceil(100*ratio-floatError) / 100)
}

// Count gives a number with its noun: "1 container", "2 containers".
func Count(n int, noun string) string {
	return english.Plural(n, noun, "")
}

// IfKnown formats a value, and returns "" for nil.
func IfKnown[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func formatSeconds(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(time.Second / 10).String()
	}
	return d.Round(time.Second).String()
}
