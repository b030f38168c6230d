package collector

import "container_exporter/inventory"

// labelWorkload tells whether a workload is served, and labels it if so.
func (s *scanner) labelWorkload(w *workload) bool {
	c := w.Container
	if c.State != inventory.Running && len(w.conditions) == 0 && len(w.requests) == 0 {
		return false
	}
	// Without a cgroup, containers of one name in two of containerd's namespaces can have
	// the same labels. The newer is then served.
	w.cgroup = s.ledger.Cgroup(c)
	w.labels = s.labeler.labels(subject{container: c, cgroup: w.cgroup})
	if !s.claim(w.labels.String(), workloadSeries) {
		return false
	}
	if !c.RestartsUnknown {
		if lasting := s.labeler.labels(subject{container: c, lasting: true}); s.claim(lasting.String(), lastingSeries) {
			w.lastingLabels = lasting
		}
	}
	return true
}

// readEnded adds the containers that have ended, but none whose series a living one has.
func (s *scanner) readEnded(r *reading) {
	clear(s.remains)
	s.remains = s.ledger.AppendRemains(s.remains[:0], r.time)
	if len(s.remains) == 0 {
		return
	}
	for i := range r.samples {
		s.claim(r.samples[i].labels.String(), cgroupSeries)
	}
	for _, remains := range s.remains {
		s.runStep(r, remains.Cgroup, func() {
			labels := s.labeler.labels(subject{container: remains.Container, cgroup: remains.Cgroup})
			if s.claim(labels.String(), cgroupSeries) {
				r.ended = append(r.ended, endedContainer{remains, labels})
			}
		})
	}
}

// seriesKind stands for families whose series must not share their labels with one another.
type seriesKind uint8

const (
	cgroupSeries seriesKind = iota
	workloadSeries
	lastingSeries
)

type claim struct {
	labels string
	kind   seriesKind
}

// claim tells whether a set of labels is still free in this reading, and takes it.
func (s *scanner) claim(labels string, kind seriesKind) bool {
	free := !s.taken[claim{labels, kind}]
	s.taken[claim{labels, kind}] = true
	return free
}
