//go:build bench

package bench

import (
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// pair is one program with its defaults, and tuned.
type pair struct{ usual, tuned *subject }

func (c comparison) startPair(t *testing.T, name, program string) pair {
	t.Helper()
	usual, _ := c.startNamed(t, name, program)
	tuned, _ := c.startNamed(t, name+", tuned", program, tunedFlags...)
	return pair{usual, tuned}
}

// pairs has the costs of the exporter, and of cAdvisor if PEER names one.
type pairs struct {
	ours, theirs pair
	all          []*subject
	floor        *floor
}

// measurePairs runs them side by side, and ends them.
func (c comparison) measurePairs(t *testing.T) pairs {
	t.Helper()
	p := pairs{ours: c.startPair(t, "container_exporter", lab.Binary(t))}
	p.all = []*subject{p.ours.usual, p.ours.tuned}
	if hasPeer() {
		p.theirs = c.startPair(t, "cAdvisor", lab.Peer(t))
		p.all = append(p.all, p.theirs.usual, p.theirs.tuned)
	}
	p.floor = floorOf(t, p.ours.usual)
	c.measure(t, p.all, p.floor)
	killAll(p.all)
	return p
}

// setCausedByOurs applies to both, since the tuned flags change none of the exporter's calls.
func (p pairs) setCausedByOurs(caused time.Duration) {
	p.ours.usual.cost.caused = caused
	p.ours.tuned.cost.caused = caused
}

func (p pairs) print(t *testing.T, targets goal) {
	t.Helper()
	costTable(t, p.all, p.floor).print(t)
	if !hasPeer() {
		return
	}
	ratios := newTargets()
	ratios.compare(p.ours.usual, p.theirs.usual, targets.usual)
	ratios.compare(p.ours.tuned, p.theirs.tuned, targets.tuned)
	ratios.print(t)
}
