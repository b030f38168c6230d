package node

import (
	"maps"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/monotonic"
)

// Observer compares the node's state with the cgroups that a scrape finds. It is not safe for concurrent use.
type Observer struct {
	node *Node
	fs   *cgroupfs.FS
	// countKills is nil if OOM kills are not served.
	countKills func(*Cgroup) cgroupfs.Value

	known map[*cgroupfs.Cgroup]*Cgroup
	// doubted has the records that the last observation contradicted, so that a runtime is asked about each only once.
	doubted map[*Record]bool

	// These are reused for each observation.
	cgroups  []*Cgroup
	matched  map[*container]*Cgroup
	doubting map[*Record]bool
}

// Observation is the node as one scrape finds it.
type Observation struct {
	*Snapshot
	// Cgroups is in the order of the walk. It is valid until the next observation.
	Cgroups []*Cgroup
	// Nameless counts the cgroups of containers that have processes, and that no runtime has named.
	Nameless int
}

// NewObserver returns an observer of the cgroups in fs. countKills reads a cgroup's OOM kills cheaply, and may be nil.
func (n *Node) NewObserver(fs *cgroupfs.FS, countKills func(*Cgroup) cgroupfs.Value) *Observer {
	return &Observer{
		node:       n,
		fs:         fs,
		countKills: countKills,
		known:      map[*cgroupfs.Cgroup]*Cgroup{},
		doubted:    map[*Record]bool{},
		matched:    map[*container]*Cgroup{},
		doubting:   map[*Record]bool{},
	}
}

// Observe takes the result of a walk, and says whose each cgroup is. A run whose cgroup is gone has
// ended. Where the kernel and a runtime differ, the runtime is asked again; it waits for none.
func (o *Observer) Observe(walked []*cgroupfs.Cgroup) Observation {
	now := time.Now()
	o.track(walked, now)
	snapshot := o.node.Snapshot()
	o.match(snapshot)
	for _, c := range snapshot.Containers() {
		o.checkRun(c, now)
	}
	o.node.readLog()
	if checked := o.node.Snapshot(); checked != snapshot {
		snapshot = checked
		o.match(snapshot)
	}

	observation := Observation{Snapshot: snapshot, Cgroups: o.cgroups}
	for _, g := range o.cgroups {
		g.Withheld = o.isWithheld(g, snapshot, now)
		if o.isNameless(g) {
			observation.Nameless++
		}
	}
	o.askRuntimes(snapshot, now)
	return observation
}

// track keeps a [Cgroup] for each that exists.
func (o *Observer) track(walked []*cgroupfs.Cgroup, now time.Time) {
	clear(o.cgroups)
	o.cgroups = o.cgroups[:0]
	var clock monotonic.Clock
	for _, cgroup := range walked {
		g := o.known[cgroup]
		if g == nil {
			g = &Cgroup{Cgroup: cgroup, Above: o.known[cgroup.Parent()], path: cgroup.Path(), foundAt: now}
			g.looksOwned = isContainerOrPod(g.path)
			_, isPod := podUID(g.path)
			g.isInPod = isPod || g.Above != nil && g.Above.isInPod
			g.bornAt = monotonic.Earlier(clock.Past(cgroup.Born()), now)
			o.known[cgroup] = g
		}
		o.cgroups = append(o.cgroups, g)
	}
	if len(o.known) > len(walked) {
		for _, g := range o.known {
			g.Gone = true
		}
		for _, g := range o.cgroups {
			g.Gone = false
		}
		maps.DeleteFunc(o.known, func(_ *cgroupfs.Cgroup, g *Cgroup) bool { return g.Gone })
	}
}

func (o *Observer) match(s *Snapshot) {
	clear(o.matched)
	for _, g := range o.cgroups {
		g.name(s)
		if g.Container != nil {
			o.matched[g.Container.state] = g
		}
	}
}

// checkRun compares a container's last run with the cgroup that the walk found for it, if any.
func (o *Observer) checkRun(c *Container, now time.Time) {
	last := c.LastRun()
	g := o.matched[c.state]
	if last == nil || g == nil && !last.EndedAt.IsZero() {
		return
	}
	n := o.node
	r := last.state
	n.mu.Lock()
	e := r.evidence
	cgroup := e.cgroup
	n.mu.Unlock()
	switch {
	case cgroup == nil:
		if g != nil && g.searchedFor != r && last.EndedAt.IsZero() { // Its start was told before its cgroup was there.
			g.searchedFor = r
			n.findCgroup(r)
			n.read(r) // A reading that is due stays so: the batch that asked for it must wait for it.
			n.watch(r)
		}
	case g != nil && g.run == r:
		o.noteSeen(g, last, now)
	case !cgroup.Exists(): // The walk alone does not show that: it may be older than the run.
		if last.EndedAt.IsZero() {
			n.update(func() { n.noteOver(e) })
			n.endWatchIfOver(r)
		}
	case g != nil:
		g.run = r
		o.noteSeen(g, last, now)
	}
}

// noteSeen also reads a count of OOM kills that has changed: a runtime does not report every kill, and its time is evidence.
func (o *Observer) noteSeen(g *Cgroup, run *Run, now time.Time) {
	if !run.EndedAt.IsZero() {
		return
	}
	n := o.node
	n.mu.Lock()
	run.state.observedAt = now
	n.mu.Unlock()
	if o.countKills == nil {
		return
	}
	// On cgroup v1, the kills in a sub-cgroup are not in its parent's count.
	hasUncounted := len(g.Below) > 0 && o.fs.Layout() != cgroupfs.V2
	switch kills := o.countKills(g); {
	case !kills.IsKnown():
	case kills != run.Kills || hasUncounted:
		n.read(run.state)
	default:
		n.mu.Lock()
		e := run.state.evidence
		e.readAt = monotonic.Later(e.readAt, now)
		n.mu.Unlock()
	}
}

func (o *Observer) isWithheld(g *Cgroup, s *Snapshot, now time.Time) bool {
	switch c := g.Container; {
	case g.Pod.IsWithheld(), c != nil && c.Pod.IsWithheld():
		return true
	case c == nil:
		return g.isUnnamed() && o.awaitsName(g, s, now)
	case c.State == Running:
		return false
	case c.Runtime == Systemd: // A service may leave processes behind, and its labels never change.
		return !o.fs.IsPopulated(g.path)
	case o.isLeftBehind(g):
		return true
	}
	return o.awaitsName(g, s, now) // It is starting.
}

// isLeftBehind is true for the cgroup of an ended container, which a runtime may leave for as long as it likes.
func (o *Observer) isLeftBehind(g *Cgroup) bool {
	last := g.Run()
	if last == nil || last.EndedAt.IsZero() {
		return false
	}
	return g.run == last.state || !o.fs.IsPopulated(g.path)
}

func (o *Observer) awaitsName(g *Cgroup, s *Snapshot, now time.Time) bool {
	switch {
	case g.released:
	case isGuestCgroup(g.path) && now.Sub(g.foundAt) < nameTimeout: // Finding the first guest is what starts its source.
	case g.Container == nil && !s.expects(g.path):
		g.released = true
	case now.Sub(g.bornAt) < nameTimeout:
	case now.Sub(g.foundAt) >= slowNameTimeout:
		g.released = true
	default:
		g.released = s.hasAskedSince(g.bornAt, g.path)
	}
	return !g.released
}

func (o *Observer) isNameless(g *Cgroup) bool {
	if !g.looksOwned || !g.isUnnamed() || g.Withheld {
		return false
	}
	_, _, isContainer := ParseCgroup(g.path)
	return isContainer && o.fs.IsPopulated(g.path)
}

// askRuntimes has each list again when that is due, and at once if the kernel contradicts one.
func (o *Observer) askRuntimes(s *Snapshot, now time.Time) {
	demand := Routine
	for _, g := range o.cgroups {
		if !g.asked && g.isUnnamed() && (g.looksOwned || g.foundAt.Equal(now) && s.expects(g.path)) {
			g.asked = true
			demand = Urgent
		}
	}
	var doubts []*container
	for _, c := range s.Containers() {
		if !o.contradicts(c) {
			continue
		}
		o.doubting[c.Record] = true
		if !o.doubted[c.Record] {
			doubts = append(doubts, c.state)
		}
	}
	o.doubted, o.doubting = o.doubting, o.doubted
	clear(o.doubting)

	n := o.node
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.feeds {
		f.ask(demand)
	}
	for _, c := range doubts {
		c.doubt()
	}
	if demand == Urgent {
		signal(n.nameless)
	}
}

// contradicts tells whether the kernel shows that a container's record is out of date.
func (o *Observer) contradicts(c *Container) bool {
	g := o.matched[c.state]
	switch {
	case c.State == Running:
		return !c.isAlive() || g == nil && len(c.Cgroups) > 0
	case g != nil:
		return !o.isLeftBehind(g)
	}
	return c.hasLostItsName()
}

// hasLostItsName is true if another container of the runtime has its name, so that it must be gone or renamed.
func (c *Container) hasLostItsName() bool {
	if c.Service == nil || c.Service.ID.Kind.hasAttempts() {
		return false
	}
	for _, other := range c.Service.Containers {
		if other != c && other.Name == c.Name && other.createdAt.After(c.createdAt) {
			return true
		}
	}
	return false
}
