//go:build bench

package bench

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// usualInterval is the time from one scrape of a subject to the next.
const usualInterval = 15 * time.Second

// fewLabels, with housekeeping once in an interval, makes cAdvisor as cheap as it gets.
var fewLabels = []string{
	"-store_container_labels=false", "-whitelisted_container_labels",
	"io.kubernetes.container.name,io.kubernetes.pod.name,io.kubernetes.pod.namespace",
}

// cost is what a subject took, for each interval.
type cost struct {
	cpu, scrape       time.Duration
	anonymous, kernel float64
}

// comparison runs the exporter and its peers side by side.
type comparison struct {
	pods, rounds int
	// slowdown stretches the scrapes' and cAdvisor's intervals alike, so that a slow machine is not overloaded.
	slowdown int
}

func (c comparison) slowed(d time.Duration) time.Duration { return d * time.Duration(c.slowdown) }
func (c comparison) interval() time.Duration              { return c.slowed(usualInterval) }

// startNamed starts the exporter, and times it to the first scrape that names every container.
func (c comparison) startNamed(t *testing.T, name string, flags ...string) (*subject, time.Duration) {
	t.Helper()
	began := time.Now()
	s := start(t, name, lab.Binary(t), flags...)
	for s.tryScrape() != nil && time.Since(began) < lab.Patience {
		time.Sleep(2 * time.Millisecond)
	}
	c.awaitNames(t, s)
	return s, s.lastAt.Sub(began)
}

// awaitNames scrapes until every container has its image's name.
func (c comparison) awaitNames(t *testing.T, s *subject) {
	t.Helper()
	lab.Within(t, c.slowed(lab.Patience), func() error {
		if named := s.namedContainers(t); named != 2*c.pods {
			return errors.Join(fmt.Errorf("%s names %d containers of %d", s.name, named, 2*c.pods), s.tryScrape())
		}
		return nil
	})
}

// startCadvisors returns one with its defaults, and one that is tuned.
func (c comparison) startCadvisors(t *testing.T) []*subject {
	t.Helper()
	startOne := func(name string, housekeeping time.Duration, flags ...string) *subject {
		s := start(t, name, lab.Peer(t), append(flags, "-housekeeping_interval="+c.slowed(housekeeping).String(),
			"-max_housekeeping_interval="+c.slowed(time.Minute).String(), "-global_housekeeping_interval="+c.slowed(time.Minute).String(),
			"-storage_duration="+c.slowed(2*time.Minute).String())...)
		lab.Within(t, c.slowed(lab.Patience), s.tryScrape)
		return s
	}
	tuned := startOne("cAdvisor, tuned", usualInterval, fewLabels...)
	return []*subject{startOne("cAdvisor", time.Second), tuned}
}

// warmUp lets heaps reach their size, and has the slow figures first measured.
func (c comparison) warmUp(t *testing.T, subjects []*subject, floor *floor) {
	t.Helper()
	c.scrapeInTurn(t, subjects, floor, (c.rounds+2)/3)
	for _, s := range subjects {
		c.awaitNames(t, s)
	}
}

// scrapeInTurn gives each subject, and each way to read the floor, its own part of every
// interval. So each finds the processor's caches as cold as a real scrape does.
func (c comparison) scrapeInTurn(t *testing.T, subjects []*subject, floor *floor, rounds int) map[*subject]*cost {
	t.Helper()
	costs := map[*subject]*cost{}
	for _, s := range subjects {
		costs[s], s.scrapes = &cost{cpu: -s.cpu(t)}, nil
	}
	floor.heldCPU, floor.openedCPU = 0, 0
	began, length := time.Now(), time.Duration(rounds)*c.interval()
	turn := c.interval() / time.Duration(len(subjects)+2)
	// A scrape that overruns its turn shortens the next ones, so that the rounds keep their length.
	due := began
	endTurn := func() {
		due = due.Add(turn)
		time.Sleep(time.Until(due))
	}
	for range rounds {
		for _, s := range subjects {
			s.scrape(t)
			endTurn()
			costs[s].anonymous += s.anonymousMiB(t) / float64(rounds)
			costs[s].kernel += s.kernelMiB(t) / float64(rounds)
		}
		floor.heldCPU += floor.readHeld(t) / time.Duration(rounds)
		endTurn()
		floor.openedCPU += floor.openAndRead(t) / time.Duration(rounds)
		endTurn()
	}
	if late := time.Since(began) - length; late > c.interval()/10 {
		t.Logf("Slow scrapes made %d rounds %s late, which counts against those that work between scrapes.", rounds, late.Round(time.Second))
	}
	for _, s := range subjects {
		costs[s].cpu = (costs[s].cpu + s.cpu(t)) / time.Duration(rounds)
		costs[s].scrape = s.medianScrape()
	}
	return costs
}
