package lab

import (
	"os"
	"testing"
)

// Given returns the path in an environment variable, for a program or a folder that lab/setup
// does not install. Without one the test is [Unavailable].
func Given(tb testing.TB, variable string) string {
	tb.Helper()
	path := os.Getenv(variable)
	if path == "" {
		Unavailable(tb, "needs a path in "+variable+": see docs/development.md")
	}
	return path
}
