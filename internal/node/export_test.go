package node

// NumberOf returns the number that a run's source gave it.
func NumberOf(r *Run) RunNumber { return r.state.number }

// CgroupOf returns the cgroup that a run has now, or nil.
func (n *Node) CgroupOf(r *Run) CgroupHandle {
	n.mu.Lock()
	defer n.mu.Unlock()
	return r.state.evidence.cgroup
}

// Remembered counts all that the node holds of containers and pods. It expires nothing.
func (n *Node) Remembered() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	count := len(n.twinRuns) + len(n.pasts) + len(n.sandboxes) + len(n.deletedPods) + len(n.terminations) + len(n.podMemories)
	for _, c := range n.allContainers() {
		count += 1 + len(c.runs)
	}
	for _, runs := range n.twinRuns {
		count += len(runs)
	}
	for _, f := range n.feeds {
		count += len(f.pods)
	}
	return count
}

// Remembered counts the cgroups and records that the observer holds.
func (o *Observer) Remembered() int {
	return len(o.known) + len(o.matched) + len(o.doubted) + len(o.doubting)
}
