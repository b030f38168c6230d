package node

import (
	"cmp"
	"path"
	"slices"
)

func (n *Node) buildSnapshot(v *validity) *Snapshot {
	s := &Snapshot{
		validity:   v,
		pods:       map[PodName]*Pod{},
		podsByUID:  map[string]*Pod{},
		namespaces: map[string]bool{},

		hiddenUnits: map[string]bool{},
	}
	all := n.freezeContainers(s, v)
	s.byLeaf = make(map[string][]*Container, len(all))
	n.addSources(s)
	for _, c := range all {
		n.addContainer(s, c)
	}
	n.addServices(s, all)
	markPodsThatRunInSandbox(all)
	for _, pod := range s.pods {
		pod.awaitsWorkload = n.awaitsWorkload(pod, v)
	}
	s.ended = recentlyEnded(all, v)
	return s
}

func (n *Node) addSources(s *Snapshot) {
	hasResources := false
	s.stores = slices.Clone(n.installedStores)
	for _, f := range n.feeds {
		if f.endpoint.IsOptional {
			continue
		}
		s.endpoints = append(s.endpoints, f.endpoint)
		s.listedAt = append(s.listedAt, f.listedAt)
		if f.store != (Store{}) && !slices.Contains(s.stores, f.store) {
			s.stores = append(s.stores, f.store)
		}
		if !f.endpoint.Up { // A container's name stays true while its source is down. These do not.
			continue
		}
		s.resources = append(s.resources, f.resources...)
		hasResources = hasResources || f.resources != nil
		if f.holdings != nil {
			s.holdings = f.holdings
		}
	}
	// What pods hold and the node no longer has is shown with no capacity. What it never had is another's to
	// supply, as a scheduler's extender does, and the kubelet does not count that either.
	for _, h := range s.holdings {
		isThere := slices.ContainsFunc(s.resources, func(r Resource) bool { return r.Name == h.Resource })
		if hasResources && !isThere && slices.Contains(n.offered, h.Resource) {
			s.resources = append(s.resources, Resource{Name: h.Resource})
		}
	}
}

// freezeContainers returns all but the twins and the hidden units, the latest first.
func (n *Node) freezeContainers(s *Snapshot, v *validity) []*Container {
	removedFromDocker := make(map[string]bool, len(n.removed))
	for _, c := range n.removed {
		if c.feed.isRootsDocker() {
			removedFromDocker[c.record.ID] = true
		}
	}
	containers := n.allContainers()
	all := make([]*Container, 0, len(containers))
	listed := map[Key]bool{} // Two sockets can lead to one runtime.
	for _, c := range containers {
		key := c.record.Key()
		if key.Runtime == Containerd && c.record.User == "" && (removedFromDocker[key.ID] || n.dockerContainer(key.ID) != nil) {
			continue
		}
		if c.isHiddenUnit() {
			for _, cgroup := range c.record.Cgroups {
				s.hiddenUnits[cgroup] = true
			}
			continue
		}
		if c.removedAt.IsZero() {
			if listed[key] || n.isTwin(c.record) {
				continue
			}
			listed[key] = true
		}
		switch {
		case c.beforeChange == nil:
			c.presumeExit(v)
			all = append(all, c.freeze())
		case c.beforeChange.Record != nil:
			all = append(all, new(*c.beforeChange))
		}
	}
	slices.SortFunc(all, latestFirst)
	return all
}

// latestFirst is a total order, so that equal states give equal snapshots.
func latestFirst(a, b *Container) int {
	return cmp.Or(
		b.createdAt.Compare(a.createdAt),
		cmp.Compare(a.Runtime, b.Runtime),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.ID, b.ID),
		a.RemovedAt.Compare(b.RemovedAt),
	)
}

func (n *Node) addContainer(s *Snapshot, c *Container) {
	if name, ok := c.KubernetesPod(); ok {
		c.Pod = n.podIn(s, name)
		c.Pod.createdAt = c.createdAt // The earliest comes last.
		if c.IsSandbox() && c.State == Running {
			c.Pod.Runs = true
		}
	}
	if !c.IsRemoved() {
		s.containers = append(s.containers, c)
	}
	if c.Runtime == Containerd {
		s.namespaces["/"+c.Namespace] = true
	}
	for _, pattern := range c.Cgroups {
		leaf := path.Base(pattern)
		if same := s.byLeaf[leaf]; len(same) == 0 || same[len(same)-1] != c {
			s.byLeaf[leaf] = append(same, c)
		}
	}
}

func (n *Node) addServices(s *Snapshot, all []*Container) {
	byID := make(map[ServiceID]*Service, len(all))
	serviceFor := func(c *Container) *Service {
		id := serviceOf(c.Record)
		service := byID[id]
		if service == nil {
			service = &Service{ID: id}
			byID[id] = service
			s.services = append(s.services, service)
		}
		return service
	}
	for _, c := range all {
		if !c.IsSandbox() {
			c.Service = serviceFor(c)
			c.Service.Containers = append(c.Service.Containers, c)
		}
	}
	for _, service := range s.services {
		service.passOnUnit()
		n.addPast(service)
		service.pickCurrent()
	}
	for _, wanted := range n.wantedContainers(s) {
		wanted.Service = serviceFor(wanted)
		wanted.Service.addWanted(wanted)
	}
	for _, service := range s.services {
		s.current = append(s.current, service.Current...)
	}
	slices.SortFunc(s.current, latestFirst)
	s.current = withoutEarliestExited(s.current)
	for _, c := range s.current {
		if c.Pod != nil {
			c.Pod.containers = append(c.Pod.containers, c)
		}
	}
}

// wantedContainers gives the snapshot's pods their statuses, and returns the containers that their specs ask for.
func (n *Node) wantedContainers(s *Snapshot) []*Container {
	var all []*Container
	for _, described := range n.describedPods() {
		pod := n.podIn(s, described.status.PodName)
		if pod.Status != nil { // It has just been given a node, and two watches have it.
			continue
		}
		pod.Status = described.status
		pod.intent = described.status.Intent
		pod.Deleted = described.status.Deleting
		for _, wanted := range described.wanted {
			all = append(all, &Container{Record: wanted.record, Pod: pod, Status: wanted.status})
		}
	}
	slices.SortFunc(all, latestFirst)
	return all
}

func withoutEarliestExited(current []*Container) []*Container {
	var exited []*Container
	for _, c := range current {
		if c.State == Exited && c.LastExit != nil {
			exited = append(exited, c)
		}
	}
	tooMany := pastMaxEnded(exited, func(c *Container) ending { return c.LastExit.ending() })
	return slices.DeleteFunc(current, func(c *Container) bool { return tooMany[c] })
}

func recentlyEnded(containers []*Container, v *validity) []*Run {
	var ended []*Run
	for _, c := range containers {
		for _, r := range c.Runs {
			// A run that no record has shown as running would have other labels than if it had.
			hadSeries := r.Cgroup != "" && r.state.record != nil
			if hadSeries && !r.EndedAt.IsZero() && !v.hasPassed(r.EndedAt.Add(Afterlife)) {
				ended = append(ended, r)
			}
		}
	}
	tooMany := pastMaxEnded(ended, (*Run).ending)
	return slices.DeleteFunc(ended, func(r *Run) bool { return tooMany[r] })
}

func (r *Run) ending() ending { return ending{user: r.Record.User, at: r.EndedAt} }
