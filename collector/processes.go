package collector

import (
	"cmp"
	"errors"

	"github.com/prometheus/procfs"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// processes finds the processes of a reading's cgroups, for the groups that read /proc.
type processes struct {
	// proc and init are nil where the host's processes are not visible.
	proc *host.ProcReader
	init *host.Process
	// hasLists is true if the cgroups' lists of processes are read, and can be looked up in proc.
	hasLists bool
	files    *cgroupfs.Reader
	listed   cgroupfs.Stats // Reused for each cgroup.

	mains memo[host.Process]
	// networks is of the present reading.
	networks map[host.Namespace]networkNamespace
	// sandboxes has, by their pod, those without a process, as CRI-O makes them.
	sandboxes map[node.PodName]*sample
}

// networkNamespace is served on one cgroup, so that sums count it once.
type networkNamespace struct {
	owner   *sample
	process *host.Process
}

func newProcesses(paths host.Paths, tree *cgroupfs.Tree, parts cgroupfs.Parts) *processes {
	p := &processes{
		files:     tree.NewReader(),
		mains:     memo[host.Process]{},
		networks:  map[host.Namespace]networkNamespace{},
		sandboxes: map[node.PodName]*sample{},
	}
	if paths.SeesHostProcesses() {
		p.proc = host.NewProcReader(paths.Procfs)
		p.init = p.proc.Init()
		p.hasLists = parts&cgroupfs.Processes != 0
	}
	return p
}

// reset drops what is of the last reading.
func (p *processes) reset() {
	clear(p.networks)
	clear(p.sandboxes)
	p.mains.forgetGone()
}

// mainOf returns the main process of a container or of the host, or nil.
func (p *processes) mainOf(s *sample) *host.Process {
	g := s.cgroup
	switch {
	case g.Path() == "/":
		return p.init
	case s.container == nil || s.container.PID() == 0 || p.init == nil:
		return nil
	}
	if known := p.mains[g]; known == nil || known.PID != s.container.PID() {
		p.mains[g] = p.proc.Member(s.container.PID(), g.Path())
	}
	return p.mains[g]
}

// pidsOf lists a cgroup's own processes. The slice is valid until the next call.
func (p *processes) pidsOf(g *node.Cgroup) ([]int, error) {
	err := p.files.Read(g.Cgroup, cgroupfs.Processes, &p.listed)
	if errors.Is(err, cgroupfs.ErrGone) {
		return nil, nil
	}
	return p.listed.PIDs, err
}

// eachThread visits the threads of a cgroup's own processes.
func (p *processes) eachThread(g *node.Cgroup, visit func(procfs.Proc) error) error {
	pids, err := p.pidsOf(g)
	if err != nil {
		return err
	}
	return p.proc.EachThread(pids, visit)
}

// networksOf returns each network namespace with the sample that serves it.
func (p *processes) networksOf(r *reading) map[host.Namespace]networkNamespace {
	// Without the host's own, containers on the host's network could not be recognised.
	if len(p.networks) > 0 || p.init == nil || p.init.Network == 0 {
		return p.networks
	}
	for s := range r.mayOwnNetwork {
		c := s.container
		if c != nil && c.PID() == 0 && c.State == node.Running && c.IsSandbox() {
			p.sandboxes[c.Pod.PodName] = s
		}
		process := p.mainOf(s)
		if process == nil || process.Network == 0 || process.Network == p.init.Network && c != nil {
			continue
		}
		if owner := p.networks[process.Network].owner; owner == nil || isBetterOwner(c, owner.container) {
			p.networks[process.Network] = networkNamespace{owner: s, process: process}
		}
	}
	for id, network := range p.networks {
		if c := network.owner.container; c != nil && c.Pod != nil {
			network.owner = cmp.Or(p.sandboxes[c.Pod.PodName], network.owner)
			p.networks[id] = network
		}
	}
	return p.networks
}

// isBetterOwner prefers a pod's sandbox, and then the container that the other can have joined.
func isBetterOwner(c, other *node.Container) bool {
	if c.IsSandbox() != other.IsSandbox() {
		return c.IsSandbox()
	}
	return c.IsOlderThan(other)
}
