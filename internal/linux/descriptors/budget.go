// Package descriptors divides the process's limit on open files among all that use them, so that
// no use can take what another needs.
package descriptors

import (
	"math"

	"golang.org/x/sys/unix"
)

const (
	// fixed covers what is open once: the standard streams, listeners, inotify, epoll, the roots of the
	// cgroup hierarchies, and the streams of events.
	fixed = 32
	// maxBrief covers the files that are open for a moment, of which a deep walk of a directory has most.
	maxBrief = 512
	// A scraper, a probe and a person must be able to connect under any limit.
	minConnections = 4
	maxConnections = 512
	// runtimes is how many runtimes can be slow at the same time within the budget.
	runtimes = 4
	// maxRuntimeCalls is far more than a runtime that works ever has in flight.
	maxRuntimeCalls = 256
	// usualLimit is the kernel's default.
	usualLimit = 1024
)

// Budget says how many descriptors each use may have open at once.
type Budget struct {
	// Connections is for the clients of the HTTP server.
	Connections int
	// ExitWatches is for the processes and cgroups whose exit is awaited.
	ExitWatches int
	// RuntimeCalls is for the calls in flight to one runtime, each of which may have its own connection.
	RuntimeCalls int
	// HeldFiles is for the cgroup files that stay open between reads. It is what the others leave,
	// because a file that is not held only costs more CPU.
	HeldFiles int
}

// OfProcess divides the present RLIMIT_NOFILE, which Go raises to the hard limit at the start.
func OfProcess() Budget {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return divide(usualLimit)
	}
	return divide(int(min(limit.Cur, math.MaxInt32)))
}

func divide(limit int) Budget {
	eighth := limit / 8
	b := Budget{
		Connections:  max(min(eighth, maxConnections), minConnections),
		ExitWatches:  eighth,
		RuntimeCalls: max(min(eighth/runtimes, maxRuntimeCalls), 1),
	}
	brief := min(eighth, maxBrief)
	taken := fixed + brief + b.Connections + b.ExitWatches + runtimes*b.RuntimeCalls
	b.HeldFiles = max(limit-taken, 0)
	return b
}
