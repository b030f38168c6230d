// Package descriptors divides the process's limit on open files among all that use them, so that
// no use can take what another needs.
package descriptors

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

const (
	// fixed covers what is open once: the standard streams, listeners, inotify, epoll, the roots of the
	// cgroup hierarchies, and the streams of events.
	fixed = 32
	// maxBrief covers the files that are open for a moment, of which a deep walk of a directory has most.
	maxBrief = 512
	// maxConnections limits the clients' goroutines and buffers too.
	maxConnections = 512
	// runtimes is how many runtimes can be slow at the same time within the budget.
	runtimes = 4
	// maxRuntimeCalls is far more than a runtime that works ever has in flight.
	maxRuntimeCalls = 256
	// minLimit is the lowest under which every use has a share.
	minLimit = 64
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

// OfProcess divides the present RLIMIT_NOFILE.
func OfProcess() Budget { return divide(max(processLimit(), minLimit)) }

// Check returns an error if that limit is too low to serve.
func Check() error {
	if limit := processLimit(); limit < minLimit {
		return fmt.Errorf("the limit on open files is %d, and at least %d are needed; raise it with LimitNOFILE=, --ulimit nofile= or ulimit -n", limit, minLimit)
	}
	return nil
}

// processLimit is the soft limit, which Go raises to the hard one at the start.
func processLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return usualLimit
	}
	return int(min(limit.Cur, math.MaxInt32))
}

func divide(limit int) Budget {
	eighth := limit / 8
	b := Budget{
		Connections:  min(eighth, maxConnections),
		ExitWatches:  eighth,
		RuntimeCalls: min(eighth/runtimes, maxRuntimeCalls),
	}
	brief := min(eighth, maxBrief)
	taken := fixed + brief + b.Connections + b.ExitWatches + runtimes*b.RuntimeCalls
	b.HeldFiles = limit - taken
	return b
}
