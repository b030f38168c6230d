package collector

import (
	"cmp"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// networkNamespace is served on one cgroup, so that sums count it once.
type networkNamespace struct {
	owner   *sample
	process *host.Process
}

// networks holds those of the present reading, for all the groups that read them.
type networks struct {
	byID map[host.Namespace]networkNamespace
	// sandboxes has, by their pod's UID, those without a process, as CRI-O makes them.
	sandboxes map[string]*sample
}

func (n *networks) reset() {
	clear(n.byID)
	clear(n.sandboxes)
}

func (s *scanner) networksOf(r *reading) map[host.Namespace]networkNamespace {
	n := &s.networks
	// Without the host's own, containers on the host's network could not be recognised.
	if len(n.byID) > 0 || s.initProcess == nil || s.initProcess.Network == 0 {
		return n.byID
	}
	if n.byID == nil {
		n.byID, n.sandboxes = map[host.Namespace]networkNamespace{}, map[string]*sample{}
	}
	for i := range r.samples {
		sample := &r.samples[i]
		if c := sample.container; c != nil && c.PID == 0 && c.State == node.Running && c.IsSandbox() {
			n.sandboxes[c.Labels[node.LabelPodUID]] = sample
		}
		process := s.mainProcess(sample.cgroup)
		if process == nil || process.Network == 0 || process.Network == s.initProcess.Network && sample.container != nil {
			continue
		}
		if owner := n.byID[process.Network].owner; owner == nil || isBetterOwner(sample.container, owner.container) {
			n.byID[process.Network] = networkNamespace{sample, process}
		}
	}
	for id, network := range n.byID {
		if c := network.owner.container; c != nil {
			if pod, ok := c.KubernetesPod(); ok {
				n.byID[id] = networkNamespace{cmp.Or(n.sandboxes[pod.UID], network.owner), network.process}
			}
		}
	}
	return n.byID
}

// isBetterOwner prefers a pod's sandbox, and then the container that the other can have joined.
func isBetterOwner(c, other *node.Container) bool {
	if c.IsSandbox() != other.IsSandbox() {
		return c.IsSandbox()
	}
	return c.CreatedAt.Before(other.CreatedAt)
}
