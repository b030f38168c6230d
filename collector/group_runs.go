package collector

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/exposition"
	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

// endedSeries is what is served of a container that has no cgroup any longer.
type endedSeries struct {
	labels   *exposition.Labels
	lastSeen time.Time
	kills    value
}

// runReader gives container_last_seen and container_oom_events_total to the runs that the node shows.
// Runs with the same labels are one series, whose count of kills is their sum and never drops.
type runReader struct {
	config  Config
	labeler *labeler
	// sums is by labels. It has those of the last reading.
	sums map[string]*runSum
}

// runSum adds up the runs of one series.
type runSum struct {
	labels   *exposition.Labels
	lastSeen time.Time
	runs     []runKills
	// forgotten has the kills of the runs that the node no longer shows.
	forgotten uint64
	// hasCgroup is true if a sample of the present reading has these labels.
	hasCgroup bool
}

type runKills struct {
	id    node.RunID
	kills value
	// isShown is true if the present reading has the run.
	isShown bool
}

func newRunReader(s setup) reader {
	return &runReader{config: s.config, labeler: s.labeler, sums: map[string]*runSum{}}
}

func (rr *runReader) read(r *reading) {
	for _, run := range r.Ended() {
		pod := r.PodOf(run.Record)
		if pod.IsWithheld() || run.Record.IsSandbox() && rr.config.omitsPod(pod) {
			continue
		}
		r.runStep(run.Cgroup, func() {
			labels := rr.labeler.ofContainer(run.Record, pod, run.Cgroup)
			rr.sumOf(labels).add(run.ID, health.Kills(run), run.LastSeenAt)
		})
	}
	for _, g := range r.vanished { // The node learns of their end by the next reading.
		if run := g.Run(); run != nil {
			r.runStep(g.Path(), func() { rr.sumOf(rr.labeler.ofCgroup(g)).add(run.ID, health.Kills(run), r.time) })
		}
	}
	for i := range r.samples {
		rr.addSample(&r.samples[i], r.time)
	}
	maps.DeleteFunc(rr.sums, func(_ string, sum *runSum) bool { return !sum.keepShown() })

	for i := range r.samples {
		s := &r.samples[i]
		if sum := rr.sums[s.labels.String()]; sum != nil {
			sum.hasCgroup = true
			if s.container != nil {
				s.Memory.OOMKills = sum.kills()
			}
		}
	}
	for _, sum := range rr.sums {
		if !sum.hasCgroup {
			r.ended = append(r.ended, endedSeries{labels: sum.labels, lastSeen: sum.lastSeen, kills: sum.kills()})
		}
		sum.hasCgroup = false
	}
	slices.SortFunc(r.ended, func(a, b endedSeries) int { return strings.Compare(a.labels.String(), b.labels.String()) })
}

func (rr *runReader) addSample(s *sample, now time.Time) {
	run := s.run()
	if run == nil {
		return
	}
	kills := health.Kills(run)
	if !kills.IsKnown() && run.EndedAt.IsZero() { // The node has not found its cgroup.
		kills = s.Memory.OOMKills
	}
	rr.sumOf(s.labels).add(run.ID, kills, now)
}

func (rr *runReader) sumOf(labels *exposition.Labels) *runSum {
	sum := rr.sums[labels.String()]
	if sum == nil {
		sum = &runSum{}
		rr.sums[labels.String()] = sum
	}
	sum.labels = labels
	return sum
}

func (s *runSum) add(id node.RunID, kills value, lastSeen time.Time) {
	if lastSeen.After(s.lastSeen) {
		s.lastSeen = lastSeen
	}
	i := slices.IndexFunc(s.runs, func(run runKills) bool { return run.id == id })
	if i < 0 {
		i = len(s.runs)
		s.runs = append(s.runs, runKills{id: id})
	}
	if before, _ := s.runs[i].kills.Get(); before > 0 { // Only a count of 0 can turn out to be unknown.
		kills = higher(s.runs[i].kills, kills)
	}
	s.runs[i].kills = kills
	s.runs[i].isShown = true
}

// keepShown carries on the kills of the runs that this reading lacks, and tells whether any run is left.
func (s *runSum) keepShown() bool {
	s.runs = slices.DeleteFunc(s.runs, func(run runKills) bool {
		if !run.isShown {
			kills, _ := run.kills.Get()
			s.forgotten += kills
		}
		return !run.isShown
	})
	for i := range s.runs {
		s.runs[i].isShown = false
	}
	return len(s.runs) > 0
}

// kills is 0 only if that is known of the latest run.
func (s *runSum) kills() value {
	total := s.forgotten
	for _, run := range s.runs {
		kills, _ := run.kills.Get()
		total += kills
	}
	latest := slices.MaxFunc(s.runs, func(a, b runKills) int { return cmp.Compare(a.id, b.id) })
	return knownIf(total, total > 0 || latest.kills.IsKnown())
}
