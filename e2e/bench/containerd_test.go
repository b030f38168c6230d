//go:build bench

package bench

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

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

// perInterval calls scrape once in each, for that long.
func (m containerdMeter) perInterval(t *testing.T, length time.Duration, scrape func()) time.Duration {
	t.Helper()
	total := func() (sum time.Duration) {
		for _, p := range m.processes {
			sum += p.cpu(t)
		}
		return sum
	}
	rounds, before, turns := length/m.interval, total(), time.Tick(m.interval)
	for range rounds {
		scrape()
		<-turns
	}
	return (total() - before) / rounds
}

// inContainerd returns the CPU that an exporter causes there, and adds the cost of containerd's own
// endpoint to costs. The kubelet is stopped, as its polling would drown both.
func (c comparison) inContainerd(t *testing.T, kubelet *subject, costs map[*subject]*cost) (caused time.Duration, endpoint *subject) {
	t.Helper()
	check(t, syscall.Kill(kubelet.pid, syscall.SIGSTOP))
	defer func() { check(t, syscall.Kill(kubelet.pid, syscall.SIGCONT)) }()
	// What one exporter causes is less than the shims' own use varies by. Each lists once in five minutes.
	const listingPeriod = 5 * time.Minute
	exporters := make([]*subject, 10)
	for i := range exporters {
		exporters[i], _ = c.startNamed(t, "container_exporter")
	}
	meter := newContainerdMeter(t, c.interval())
	withExporters := meter.perInterval(t, listingPeriod, func() {
		for _, s := range exporters {
			s.scrape(t)
			time.Sleep(c.interval() / time.Duration(2*len(exporters))) // Each is to find containerd idle.
		}
	})
	for _, s := range exporters {
		s.process.Kill()
	}
	alone := meter.perInterval(t, time.Minute, func() {})
	endpoint = &subject{name: "containerd's endpoint", url: "http://127.0.0.1:1338/v1/metrics"}
	scraped := meter.perInterval(t, time.Minute, func() { endpoint.scrape(t) })
	costs[endpoint] = &cost{cpu: scraped - alone, scrape: endpoint.medianScrape()}
	t.Logf("In an interval, containerd and its shims use %.1f ms alone, and %.1f ms with %d exporters.", ms(alone), ms(withExporters), len(exporters))
	return max(withExporters-alone, 0) / time.Duration(len(exporters)), endpoint
}
