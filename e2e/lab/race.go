package lab

import (
	"debug/buildinfo"
	"runtime/debug"
	"slices"
	"testing"
)

// MemoryFor scales a limit on the exporter's memory to the binary under test. The race detector takes up
// to ten times as much, outside Go's heap.
func MemoryFor(tb testing.TB, limit int) int {
	tb.Helper()
	info, err := buildinfo.ReadFile(Binary(tb))
	if err != nil {
		tb.Fatal(err)
	}
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 10 * limit
	}
	return limit
}
