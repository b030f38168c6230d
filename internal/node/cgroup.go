package node

import (
	"time"

	"container_exporter/cgroupfs"
)

// A new cgroup is held back for its runtime to name it: served before that, it would leave a
// second set of series, without a name, in Prometheus.
const (
	// nameTimeout is how long any is held back. A runtime's event comes well within it.
	nameTimeout = 5 * time.Second
	// slowNameTimeout is how long it then waits for a listing. Docker's inspect can take as long.
	slowNameTimeout = 2 * time.Minute
)

// Cgroup is a cgroup, and whose it is. An [Observer] returns the same pointer for as long as the
// cgroup exists, and changes its fields with each observation.
type Cgroup struct {
	*cgroupfs.Cgroup
	// Container is nil for a cgroup that is none. It is the last that any snapshot gave, so that a name is never lost.
	Container *Container
	// Pod is nil but for a pod's own cgroup. It too is the last that any snapshot gave.
	Pod *Pod
	// Above is its parent, and Below lists the cgroups inside a container that are no container themselves or in one.
	Above *Cgroup
	Below []*Cgroup
	// Withheld is true while its labels may be about to change, and if an ended container has left it behind.
	Withheld bool
	// Gone is true once a walk has not found it.
	Gone bool

	path string
	// looksOwned is true if its path is like a container's or a pod's.
	looksOwned bool
	// isInPod is true of a pod's own cgroup and of all below it, whether or not the pod is known.
	isInPod bool
	// bornAt is when it was made, and foundAt when it was first observed.
	bornAt, foundAt time.Time
	namedBy         *Snapshot
	// enclosing is the nearest container above it.
	enclosing *Cgroup
	// run is the run that it is known to be of, and searchedFor one whose cgroup was searched for on its account.
	run, searchedFor *run
	// asked is true once the runtimes were asked for its name, and released once it no longer waits for one.
	asked, released bool
}

// Path returns the cgroup's path, which is "/" for the root.
func (g *Cgroup) Path() string { return g.path }

// LastingName is "namespace/pod" for a pod's cgroup, and else its path.
func (g *Cgroup) LastingName() string {
	if g.Pod != nil {
		return g.Pod.Namespace + "/" + g.Pod.Name
	}
	return g.path
}

// IsPodsOverhead is true of a pod's own cgroup and of those in it that are no container's, such as conmon's
// and a container's sub-cgroups. It goes by paths, so it is right before any of them has a name.
func (g *Cgroup) IsPodsOverhead() bool {
	_, isPod := podUID(g.path)
	return g.isInPod && g.Container == nil && (isPod || !g.looksOwned)
}

// Run returns the run that the cgroup is of, or nil.
func (g *Cgroup) Run() *Run {
	if g.Container == nil {
		return nil
	}
	return g.Container.LastRun()
}

// name matches the cgroup with a container or a pod. Its parent must have had its turn.
func (g *Cgroup) name(s *Snapshot) {
	g.Below = g.Below[:0]
	switch {
	case g.Above == nil:
	case g.Above.Container != nil:
		g.enclosing = g.Above
	default:
		g.enclosing = g.Above.enclosing
	}
	if g.enclosing != nil {
		g.enclosing.Below = append(g.enclosing.Below, g)
	}
	if g.namedBy == s {
		return
	}
	g.namedBy = s
	if c := s.ByCgroup(g.path); c != nil && !g.keepsStateAgainst(c) {
		g.Container = c
	} else if pod := s.podByCgroup(g.path); pod != nil {
		g.Pod = pod
	} else if s.hiddenUnits[g.path] {
		g.Container = nil
	} else if g.Container != nil {
		g.Container = g.Container.alone()
	}
}

// keepsStateAgainst is true if the cgroup has a name, and c was removed with no word of an exit: it may still run.
func (g *Cgroup) keepsStateAgainst(c *Container) bool {
	return g.Container != nil && c.IsRemoved() && !c.HasOwnExit()
}

// alone returns a copy that does not keep the rest of its snapshot in memory.
func (c *Container) alone() *Container {
	copied := *c
	copied.Service = nil
	return &copied
}

// isUnnamed is true unless it is a container's, a pod's or inside a container. A unit may have a container inside.
func (g *Cgroup) isUnnamed() bool {
	isInside := g.enclosing != nil && (!g.looksOwned || g.enclosing.Container.Runtime != Systemd)
	return g.Container == nil && g.Pod == nil && !isInside
}
