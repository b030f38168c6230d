package node

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// View is the inventory at one moment. It never changes, and neither may what it returns.
type View struct {
	endpoints  []Endpoint
	containers []*Container
	workloads  []Workload
	resources  []Resource
	// hasNode is true if a source knows the node's resources, even if it has none.
	hasNode bool
	// holdings is nil while no source knows them.
	holdings []Holding

	// byLeaf finds containers by the last element of their cgroup's path.
	byLeaf map[string][]*Container
	pods   map[string]Pod
	// sandboxes has the newest of each pod, by its UID.
	sandboxes map[string]*Container
	// parents holds the cgroups that containerd makes for its namespaces.
	parents map[string]bool
}

func (inv *Inventory) buildView() *View {
	v := &View{
		byLeaf:    map[string][]*Container{},
		pods:      map[string]Pod{},
		sandboxes: map[string]*Container{},
		parents:   map[string]bool{},
	}
	byKey := maps.Clone(inv.removed)
	statuses := slices.Collect(maps.Values(inv.failedPods))
	for _, f := range inv.feeds {
		v.endpoints = append(v.endpoints, f.endpoint)
		if f.endpoint.Up { // A container's name stays true while its source is down. These do not.
			statuses = slices.AppendSeq(statuses, maps.Values(f.statuses))
			v.resources, v.hasNode = append(v.resources, f.resources...), v.hasNode || f.resources != nil
			if f.holdings != nil {
				v.holdings = f.holdings
			}
		}
		for key, c := range f.containers {
			if !inv.isDockerTwin(c) {
				byKey[key] = c
			}
		}
	}

	records := slices.SortedFunc(maps.Values(byKey), newestFirst)
	for _, c := range records {
		v.index(c)
	}
	v.addLostResources()
	slices.SortFunc(statuses, newestFirst)
	for _, c := range slices.Concat(records, statuses) {
		if pod, ok := c.KubernetesPod(); ok {
			v.pods[pod.UID] = pod
		}
	}
	v.workloads = workloadsOf(records, statuses, inv.deletedPods)
	return v
}

func (v *View) index(c *Container) {
	if c.RemovedAt.IsZero() {
		v.containers = append(v.containers, c)
	}
	if uid := c.Labels[LabelPodUID]; c.IsSandbox() && v.sandboxes[uid] == nil {
		v.sandboxes[uid] = c
	}
	if c.Runtime == Containerd {
		v.parents["/"+c.Namespace] = true
	}
	for _, pattern := range c.Cgroups {
		leaf := path.Base(pattern)
		if !slices.Contains(v.byLeaf[leaf], c) {
			v.byLeaf[leaf] = append(v.byLeaf[leaf], c)
		}
	}
}

// addLostResources adds, with no capacity, what pods hold and the node no longer has.
func (v *View) addLostResources() {
	for _, h := range v.holdings {
		if v.hasNode && !slices.ContainsFunc(v.resources, func(r Resource) bool { return r.Name == h.Resource }) {
			v.resources = append(v.resources, Resource{Name: h.Resource})
		}
	}
}

// newestFirst is a total order, so that equal inventories give equal views.
func newestFirst(a, b *Container) int {
	return cmp.Or(
		b.CreatedAt.Compare(a.CreatedAt),
		cmp.Compare(a.Runtime, b.Runtime),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.ID, b.ID),
	)
}

// Endpoints returns the state of each source.
func (v *View) Endpoints() []Endpoint { return v.endpoints }

// Containers returns the containers that the runtimes have, each once, the newest first.
func (v *View) Containers() []*Container { return v.containers }

// Workloads returns the containers whose health is of interest.
func (v *View) Workloads() []Workload { return v.workloads }

// Resources returns the counted resources of the node.
func (v *View) Resources() []Resource { return v.resources }

// Holdings returns what is held of the counted resources, and whether that is known.
func (v *View) Holdings() ([]Holding, bool) { return v.holdings, v.holdings != nil }

// ByCgroup returns the container whose own cgroup has that path, or nil. Of several,
// it prefers root's to a user's, then one that runs, and then the newest.
func (v *View) ByCgroup(cgroup string) *Container {
	var found *Container
	for _, c := range v.byLeaf[path.Base(cgroup)] {
		if c.HasCgroup(cgroup) && (found == nil || c.precedence() > found.precedence()) {
			found = c
		}
	}
	return found
}

func (c *Container) precedence() (rank int) {
	if c.User == "" {
		rank += 2
	}
	if c.State == Running {
		rank++
	}
	return rank
}

// Sandbox returns the sandbox of the pod with that UID, or nil. It has the pod's own labels.
func (v *View) Sandbox(uid string) *Container { return v.sandboxes[uid] }

// PodByCgroup returns the pod whose own cgroup has that path.
func (v *View) PodByCgroup(cgroup string) (Pod, bool) {
	uid, ok := podUID(cgroup)
	if !ok {
		return Pod{}, false
	}
	pod, ok := v.pods[uid]
	return pod, ok
}

// Expects tells whether a runtime is likely to name a new cgroup soon: one may answer, and
// the path looks like that of a container or a pod.
func (v *View) Expects(cgroup string) bool {
	// Until containerd has listed its namespaces, any "/NAME/ID" may be a container.
	mayBeNamespaced := strings.Count(cgroup, "/") == 2 && path.Ext(path.Dir(cgroup)) == ""
	looksSo := IsContainerOrPod(cgroup) || v.parents[path.Dir(cgroup)]
	return slices.ContainsFunc(v.endpoints, func(e Endpoint) bool {
		return e.mayAnswer() && (looksSo || mayBeNamespaced && e.Runtime == Containerd && !e.Up)
	})
}
