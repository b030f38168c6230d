package collector

import "container_exporter/internal/node"

// doubts remembers the running containers whose record the kernel contradicts, so that each
// record's runtime is asked about it only once.
type doubts struct {
	hasCgroup, earlier, present map[*node.Container]bool
}

// checkRecords compares the runtimes' records with the cgroups of a reading, and has the runtimes
// asked again where they differ. It waits for none.
func (s *scanner) checkRecords(r *reading) {
	inv, d := s.config.Inventory, &s.doubts
	if d.hasCgroup == nil {
		*d = doubts{map[*node.Container]bool{}, map[*node.Container]bool{}, map[*node.Container]bool{}}
	}
	inv.KeepFresh()
	anyNew := false
	for _, n := range s.cgroups {
		if n.container != nil {
			s.checkNamed(n)
		} else if n.enclosing == nil && n.pod.Name == "" && (n.looksOwned || n.found.Equal(r.time) && r.view.Expects(n.path)) {
			anyNew, n.asked = anyNew || !n.asked, true
			s.countNameless(n, r)
		}
	}
	if anyNew {
		inv.NoteNameless()
	}
	for _, c := range r.view.Containers() {
		if c.State == node.Running && !d.hasCgroup[c] && len(c.Cgroups) > 0 {
			d.present[c] = true
		}
	}
	for c := range d.present {
		if !d.earlier[c] {
			inv.Doubt(c.Key())
		}
	}
	d.earlier, d.present = d.present, d.earlier
	clear(d.present)
	clear(d.hasCgroup)
}

// checkNamed doubts a record that does not know of the run that its cgroup shows.
func (s *scanner) checkNamed(n *cgroupState) {
	c := n.container
	s.doubts.hasCgroup[c] = true
	isUnnoticed := c.State != node.Running && !n.hasEnded()
	// The cgroup was made again, or its process is another.
	isRestarted := c.State == node.Running && c.PID != 0 && s.initProcess != nil && s.mainProcess(n) == nil
	if isUnnoticed || isRestarted {
		s.doubts.present[c] = true
	}
}

func (s *scanner) countNameless(n *cgroupState, r *reading) {
	if _, _, isContainer := node.ParseCgroup(n.path); isContainer && !s.isHeldBack(n, r) && s.config.Cgroups.IsPopulated(n.path) {
		r.nameless++
	}
}
