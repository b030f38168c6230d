package collector

import "container_exporter/internal/node"

// labelWorkload tells whether a workload is served, and labels it if so.
func (s *scanner) labelWorkload(r *reading, w *workload) bool {
	c := w.Container
	w.isActive = c.State == node.Running || len(w.conditions) > 0 || len(w.requests) > 0
	if !w.isActive && (stateOf(c) == "" || !s.config.has(Health)) && !w.hasSize() {
		return false
	}
	if run := r.runs.Last(c); run != nil {
		w.cgroup = run.Cgroup
	}
	// Without a cgroup, containers of one name in two of containerd's namespaces can have
	// the same labels. The newer is then served.
	w.labels = s.labeler.labels(subject{container: c, cgroup: w.cgroup})
	if !s.claim(w.labels.String(), workloadSeries) {
		return false
	}
	if w.isActive && !c.RestartsUnknown {
		if lasting := s.labeler.labels(subject{container: c, lasting: true}); s.claim(lasting.String(), lastingSeries) {
			w.lastingLabels = lasting
		}
	}
	return true
}

// seriesKind stands for families whose series must not share their labels with one another.
type seriesKind uint8

const (
	workloadSeries seriesKind = iota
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
