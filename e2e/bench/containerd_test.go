//go:build bench

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

const containerdMetrics = "127.0.0.1:1338"

// containerdMeter tells what a client adds to the CPU of containerd and its shims, which do the work
// of its own endpoint. Nothing else may call containerd meanwhile.
type containerdMeter struct {
	processes []*subject
	interval  time.Duration
}

func newContainerdMeter(t *testing.T, interval time.Duration) containerdMeter {
	t.Helper()
	all, err := procfs.AllProcs()
	check(t, err)
	meter := containerdMeter{interval: interval}
	for _, p := range all {
		if comm, _ := p.Comm(); strings.HasPrefix(comm, "containerd") {
			meter.processes = append(meter.processes, &subject{pid: p.PID})
		}
	}
	return meter
}

// perInterval calls scrape once in each. It lasts two minutes, in which each of the processes
// collects its garbage once unprompted.
func (m containerdMeter) perInterval(t *testing.T, scrape func()) time.Duration {
	t.Helper()
	total := func() (sum time.Duration) {
		for _, p := range m.processes {
			sum += p.cpu(t)
		}
		return sum
	}
	rounds, before, turns := max(2*time.Minute/m.interval, 1), total(), time.Tick(m.interval)
	for range rounds {
		scrape()
		<-turns
	}
	return (total() - before) / rounds
}
