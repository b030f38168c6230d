//go:build bench

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

const (
	// interval is the time from one scrape of a subject to the next.
	interval = 15 * time.Second
	// warmUpRounds lets heaps reach their size, and has the slow figures first measured.
	warmUpRounds = 3
)

// tunedFlags make cAdvisor as cheap as it gets. The exporter takes them too.
var tunedFlags = []string{
	"-housekeeping_interval=" + interval.String(), "-store_container_labels=false", "-whitelisted_container_labels",
	"io.kubernetes.container.name,io.kubernetes.pod.name,io.kubernetes.pod.namespace",
}

// setting returns a number that an environment variable may change.
func setting(name string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, usual)
}

func hasPeer() bool { return os.Getenv("PEER") != "" }

// cost is what a subject took, for each interval.
type cost struct {
	// cpu is its own, and caused is what it adds to the runtimes' daemons.
	cpu, caused       time.Duration
	scrape            time.Duration
	anonymous, kernel float64
}

func (c *cost) allCPU() time.Duration { return c.cpu + c.caused }
func (c *cost) memory() float64       { return c.anonymous + c.kernel }

// comparison runs the exporter and its peers side by side, on a node with that many containers.
type comparison struct{ containers int }

// startNamed starts a program, and times it to the first scrape that names every container.
func (c comparison) startNamed(t *testing.T, name, program string, flags ...string) (*subject, time.Duration) {
	t.Helper()
	began := time.Now()
	s := start(t, name, program, flags...)
	s.containers = c.containers
	for s.tryScrape() != nil && time.Since(began) < lab.Patience {
		time.Sleep(2 * time.Millisecond)
	}
	c.awaitNames(t, s)
	return s, s.lastAt.Sub(began)
}

// awaitNames scrapes until every container has its image's name. One that is being replaced may count twice.
func (c comparison) awaitNames(t *testing.T, s *subject) {
	t.Helper()
	want := cmp.Or(s.containers, c.containers)
	lab.Eventually(t, func() error {
		if named := s.namedContainers(t); named < want {
			return errors.Join(fmt.Errorf("%s names %d containers of %d", s.name, named, want), s.tryScrape())
		}
		return nil
	})
}

// measure warms the subjects up, and then takes the cost of each.
func (c comparison) measure(t *testing.T, subjects []*subject, floor *floor) {
	t.Helper()
	scrapeInTurn(t, subjects, floor, warmUpRounds)
	for _, s := range subjects {
		c.awaitNames(t, s)
	}
	scrapeInTurn(t, subjects, floor, setting("LAB_ROUNDS", 8))
}

// scrapeInTurn gives each subject, and each way to read the floor, its own part of every
// interval. So each finds the processor's caches as cold as a real scrape does.
func scrapeInTurn(t *testing.T, subjects []*subject, floor *floor, rounds int) {
	t.Helper()
	cpuBefore := map[*subject]time.Duration{}
	for _, s := range subjects {
		cpuBefore[s] = s.cpu(t)
		s.cost = cost{}
		s.scrapes = nil
	}
	floor.heldCPU, floor.openedCPU = 0, 0
	began := time.Now()
	turn := interval / time.Duration(len(subjects)+2)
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
			s.cost.anonymous += s.anonymousMiB(t) / float64(rounds)
			s.cost.kernel += s.kernelMiB(t) / float64(rounds)
		}
		floor.heldCPU += floor.readHeld(t) / time.Duration(rounds)
		endTurn()
		floor.openedCPU += floor.openAndRead(t) / time.Duration(rounds)
		endTurn()
	}
	if late := time.Since(due); late > interval/10 {
		t.Logf("Slow scrapes made %d rounds %s late, which counts against those that work between scrapes.", rounds, late.Round(time.Second))
	}
	for _, s := range subjects {
		s.cost.cpu = (s.cpu(t) - cpuBefore[s]) / time.Duration(rounds)
		s.cost.scrape = s.medianScrape()
	}
}

func killAll(subjects []*subject) {
	for _, s := range subjects {
		s.process.Kill()
	}
}
