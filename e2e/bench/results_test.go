//go:build bench

package bench

import (
	"fmt"
	"testing"
)

func costTable(t *testing.T, subjects []*subject, floor *floor) *table {
	t.Helper()
	results := &table{rows: []string{"\tCPU per interval\tof that, in the daemons\tanonymous\tkernel\tboth\tscrape\tseries\tgzip\toldest sample"}}
	for _, s := range subjects {
		c := &s.cost
		memory := "\t\t"
		if c.anonymous > 0 {
			memory = fmt.Sprintf("%.1f MiB\t%.1f MiB\t%.1f MiB", c.anonymous, c.kernel, c.memory())
		}
		series, oldest := s.contents(t)
		results.add("%s\t%.1f ms\t%.1f ms\t%s\t%.1f ms\t%d\t%d kB\t%.0f s",
			s.name, ms(c.allCPU()), ms(c.caused), memory, ms(c.scrape), series, len(s.lastBody)/1000, oldest.Seconds())
	}
	results.add("floor: %d files, opened each time\t%.1f ms", len(floor.paths), ms(floor.openedCPU))
	results.add("floor: the same, held open\t%.1f ms", ms(floor.heldCPU))
	return results
}

// divisors are targets: the exporter is to take at most a peer's figure, divided by them.
type divisors struct{ cpu, memory, scrape float64 }

// goal has the targets against cAdvisor with its defaults, and tuned.
type goal struct{ usual, tuned divisors }

var (
	workingGoal = goal{usual: divisors{60, 6, 15}, tuned: divisors{13, 2.6, 10}}
	quietGoal   = goal{usual: divisors{80, 6, 15}, tuned: divisors{19, 2.6, 12}}
)

func (tb *table) compare(ours, theirs *subject, targets divisors) {
	tb.target("CPU / "+theirs.name, ms(ours.cost.allCPU())/ms(theirs.cost.allCPU()), 1/targets.cpu, asFraction)
	tb.target("anonymous and kernel memory / "+theirs.name, ours.cost.memory()/theirs.cost.memory(), 1/targets.memory, asFraction)
	tb.target("time of a scrape / "+theirs.name, ms(ours.cost.scrape)/ms(theirs.cost.scrape), 1/targets.scrape, asFraction)
}
