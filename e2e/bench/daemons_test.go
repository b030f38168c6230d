//go:build bench

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// cpuOfDaemons returns the CPU time that dockerd, containerd and each of its shims have used, by process id.
func cpuOfDaemons(t *testing.T) map[int]time.Duration {
	t.Helper()
	all, err := procfs.AllProcs()
	check(t, err)
	used := map[int]time.Duration{}
	for _, p := range all {
		name, _ := p.Comm()
		if name != "dockerd" && !strings.HasPrefix(name, "containerd") {
			continue
		}
		if cpu, err := cpuOfProcess(p.PID); err == nil { // A shim ends with its container.
			used[p.PID] = cpu
		}
	}
	return used
}

// daemonsUse returns the daemons' CPU time for each interval of a window, in which it scrapes the
// clients in turn, so that each finds the daemons as a lone client would.
func daemonsUse(t *testing.T, window time.Duration, clients ...*subject) time.Duration {
	t.Helper()
	rounds := window / interval
	var sum time.Duration
	before := cpuOfDaemons(t)
	for range rounds {
		began := time.Now()
		for i, s := range clients {
			time.Sleep(time.Until(began.Add(interval * time.Duration(i) / time.Duration(len(clients)))))
			s.scrape(t)
		}
		time.Sleep(time.Until(began.Add(interval)))
		after := cpuOfDaemons(t)
		for pid, cpu := range after {
			sum += cpu - before[pid]
		}
		before = after
	}
	return sum / rounds
}

// daemonsUseBeside runs copies of a subject, which has ended, and returns the daemons' use beside
// them. What one copy causes can be less than that use varies by.
func (c comparison) daemonsUseBeside(t *testing.T, s *subject, copies int, window time.Duration) time.Duration {
	t.Helper()
	clients := make([]*subject, copies)
	for i := range clients {
		clients[i], _ = c.startNamed(t, s.name, s.program, s.flags...)
	}
	defer killAll(clients)
	use := daemonsUse(t, window, clients...)
	t.Logf("In an interval, the daemons use %.0f ms beside %d of %s.", ms(use), copies, s.name)
	return use
}

func daemonsUseAlone(t *testing.T, window time.Duration) time.Duration {
	t.Helper()
	use := daemonsUse(t, window)
	t.Logf("In an interval, the daemons use %.0f ms alone.", ms(use))
	return use
}

// causedByOne returns one copy's share of what the daemons use more than alone.
func causedByOne(beside, alone time.Duration, copies int) time.Duration {
	return max(beside-alone, 0) / time.Duration(copies)
}
