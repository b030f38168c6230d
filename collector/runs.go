package collector

import (
	"maps"
	"slices"
	"strings"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
	"container_exporter/internal/lifecycle"
	"container_exporter/internal/node"
)

// runSeries is what was last served for one run of a container.
type runSeries struct {
	labels   *exposition.Labels
	lastSeen time.Time
	kills    value
}

func (s *runSeries) merge(lastSeen time.Time, kills value) {
	if lastSeen.After(s.lastSeen) {
		s.lastSeen = lastSeen
	}
	before, _ := s.kills.Get()
	if n, ok := kills.Get(); ok {
		s.kills = cgroupfs.Known(max(n, before))
	}
}

func (s *runSeries) addKills(kills value) {
	before, _ := s.kills.Get()
	if n, ok := kills.Get(); ok {
		s.kills = cgroupfs.Known(before + n)
	}
}

// runReader serves container_last_seen and container_oom_events_total beyond the end of a run.
// Runs with the same labels are one series, whose count of kills is their sum.
type runReader struct {
	*scanner
	byRun map[lifecycle.RunID]runSeries
	// carried has, by labels, the kills of runs that are forgotten while their series goes on.
	carried map[string]uint64
	totals  map[string]runSeries // Reused for each reading.
}

func newRunReader(s *scanner) reader {
	return &runReader{s, map[lifecycle.RunID]runSeries{}, map[string]uint64{}, map[string]runSeries{}}
}

func (rr *runReader) read(r *reading) {
	for _, run := range r.runs.Ended() {
		if run.Cgroup != "" && r.time.Sub(run.EndedAt) <= node.Afterlife {
			rr.runStep(r, run.Cgroup, func() {
				rr.note(run, rr.labeler.labels(subject{container: run.Container, cgroup: run.Cgroup}), run.EndedAt, run.Kills())
			})
		}
	}
	for i := range r.samples {
		if s := &r.samples[i]; s.container != nil {
			if run := r.runs.Last(s.container); run != nil {
				rr.note(run, s.labels, r.time, rr.killsOf(run, s))
			}
		}
	}
	rr.sum(r.time)
	for i := range r.samples {
		s := &r.samples[i]
		if total, ok := rr.totals[s.labels.String()]; ok && s.container != nil {
			s.Memory.OOMKills = total.kills
		}
		delete(rr.totals, s.labels.String())
	}
	r.ended = slices.AppendSeq(r.ended, maps.Values(rr.totals))
	slices.SortFunc(r.ended, func(a, b runSeries) int { return strings.Compare(a.labels.String(), b.labels.String()) })
}

// killsOf prefers the run's own count: the sample may already be of the next run's cgroup.
func (rr *runReader) killsOf(run *lifecycle.Run, s *sample) value {
	kills := run.Kills()
	if !kills.IsKnown() && run.EndedAt.IsZero() {
		return s.Memory.OOMKills
	}
	// On cgroup v1, the kills in a sub-cgroup are not in the sample.
	hasSubgroups := len(s.cgroup.below) > 0 && rr.config.Cgroups.Layout() != cgroupfs.V2
	if s.Memory.OOMKills.IsKnown() && (kills != s.Memory.OOMKills || hasSubgroups) {
		return rr.tracker.Reread(run)
	}
	return kills
}

func (rr *runReader) note(run *lifecycle.Run, labels *exposition.Labels, lastSeen time.Time, kills value) {
	series := rr.byRun[run.ID]
	series.labels = labels
	series.merge(lastSeen, kills)
	rr.byRun[run.ID] = series
}

func (rr *runReader) sum(now time.Time) {
	clear(rr.totals)
	for id, series := range rr.byRun {
		key := series.labels.String()
		if now.Sub(series.lastSeen) > node.Afterlife {
			kills, _ := series.kills.Get()
			rr.carried[key] += kills
			delete(rr.byRun, id)
			continue
		}
		total := rr.totals[key]
		total.labels = series.labels
		total.merge(series.lastSeen, value{})
		total.addKills(series.kills)
		rr.totals[key] = total
	}
	for key, kills := range rr.carried {
		if total, ok := rr.totals[key]; ok && kills > 0 {
			total.addKills(cgroupfs.Known(kills))
			rr.totals[key] = total
		} else {
			delete(rr.carried, key)
		}
	}
}
