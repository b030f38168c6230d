package node

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// What a runtime or the API server has is kept. What has ended is kept for a fixed time after its end,
// and only the last [MaxEnded] of each kind.
const (
	// Afterlife is how long something that has ended is shown. It is how long Prometheus looks back for a sample.
	Afterlife = 5 * time.Minute
	// RemovedFailureLife is Afterlife for a container that failed and removed itself, while no other has its place.
	RemovedFailureLife = time.Hour
	// attemptMemory is Afterlife for a pod's container, which tells of a crash loop. It spans two of the
	// kubelet's longest back-offs.
	attemptMemory = 11 * time.Minute
	// serviceMemory is how long a service without a container keeps its restarts and last exits. A unit may wait hours to run again.
	serviceMemory = 24 * time.Hour
	// MaxEnded counts each user's apart, so that none can push out another's. A source follows no more
	// stopped containers than that, since the others would not be shown.
	MaxEnded = 1000

	// expiryInterval spares a burst of events from going through all containers for each.
	expiryInterval = time.Second
)

// validity finds the next time at which a snapshot would change by time alone.
type validity struct {
	now time.Time
	// until is zero if there is no such time.
	until time.Time
}

// hasPassed compares a deadline with the present, and notes one that is yet to come.
func (v *validity) hasPassed(deadline time.Time) bool {
	if v.now.After(deadline) {
		return true
	}
	if v.until.IsZero() || deadline.Before(v.until) {
		v.until = deadline
	}
	return false
}

func (v *validity) hasEnded(now time.Time) bool { return !v.until.IsZero() && now.After(v.until) }

// expireIfDue bounds the memory of a node that nobody scrapes.
func (n *Node) expireIfDue() {
	if now := time.Now(); now.Sub(n.expiredAt) >= expiryInterval {
		n.expire(&validity{now: now})
	}
}

// expire forgets what ended too long ago, or is too much. Nothing else in this package does.
func (n *Node) expire(v *validity) {
	n.expiredAt = v.now
	linkUnits(n.allContainers())
	n.expireRemoved(v)
	all := n.allContainers()
	expireRuns(all, v)
	n.expirePods(all, v)
	n.expireTerminations(all)
	maps.DeleteFunc(n.twinRuns, func(_ string, runs []*run) bool {
		return len(runs) == 0 || runs[len(runs)-1].hasExpired(Afterlife, v)
	})
	n.expirePasts(all, v)
}

// allContainers includes the twins and the removed ones.
func (n *Node) allContainers() []*container {
	all := slices.Clone(n.removed)
	for _, f := range n.feeds {
		all = slices.AppendSeq(all, maps.Values(f.containers))
	}
	return all
}

func (r *run) hasExpired(keptFor time.Duration, v *validity) bool {
	endedAt := r.endedAt()
	return !endedAt.IsZero() && v.hasPassed(endedAt.Add(keptFor))
}

func (n *Node) expireRemoved(v *validity) {
	forget := func(isOld func(*container) bool) {
		kept := make([]*container, 0, len(n.removed)) // isOld may go through the list.
		for _, c := range n.removed {
			if c.beforeChange == nil && isOld(c) {
				n.rememberPast(c, v.now)
			} else {
				kept = append(kept, c)
			}
		}
		n.removed = kept
	}
	latest := sync.OnceValue(n.latestOfServices)
	forget(func(c *container) bool {
		keptFor := Afterlife
		if _, inPod := c.record.KubernetesPod(); inPod {
			keptFor = attemptMemory
		}
		last := c.lastRun()
		switch {
		case last == nil:
			return true
		case !last.hasExpired(keptFor, v), c.standsForFailedUnit():
			return false
		}
		return !n.mayStandForOutage(c, latest) || last.hasExpired(RemovedFailureLife, v)
	})
	tooMany := pastMaxEnded(n.removed, func(c *container) ending {
		if r := c.lastRun(); r != nil {
			return r.ending()
		}
		return ending{}
	})
	forget(func(c *container) bool { return tooMany[c] })
}

// mayStandForOutage is true of a removed container that failed, and that nothing has replaced. A job's
// single failure is none, and a busy node has too many of those to keep.
func (n *Node) mayStandForOutage(c *container, latest func() map[ServiceID]*container) bool {
	if !c.lastRun().explainedExit().hasFailed() {
		return false
	}
	id := serviceOf(c.record)
	if id.Kind.hasAttempts() && id.Kind != SystemdUnit || latest()[id] != c {
		return false
	}
	frozen := c.freeze()
	if frozen.Intent() == JobIntent {
		return len(frozen.Exits) > 1 || n.pasts[pastKeyOf(id, c.record)] != nil
	}
	return frozen.Intent() != Ignored && (c.record.RemovesItself || frozen.WasRemovedAtExit())
}

func (n *Node) latestOfServices() map[ServiceID]*container {
	latest := map[ServiceID]*container{}
	for _, c := range n.allContainers() {
		id := serviceOf(c.record)
		if latest[id] == nil || latest[id].createdAt.Before(c.createdAt) {
			latest[id] = c
		}
	}
	return latest
}

// expireRuns keeps each container's last run and its last [MaxExits] exits for as long as the container.
func expireRuns(containers []*container, v *validity) {
	var earlier []*run
	for _, c := range containers {
		exits := 0
		for _, r := range slices.Backward(c.runs) {
			if r.exit != nil {
				exits++
			}
			isKept := r == c.lastRun() || r.exit != nil && exits <= MaxExits
			if !isKept {
				earlier = append(earlier, r)
			}
		}
	}
	tooMany := pastMaxEnded(earlier, (*run).ending)
	for _, r := range earlier {
		if tooMany[r] || r.hasExpired(Afterlife, v) {
			r.container.runs = slices.DeleteFunc(r.container.runs, func(other *run) bool { return other == r })
		}
	}
}

// expirePods keeps what is known of a pod for as long as one of its containers, and a failure for a while after the deletion.
func (n *Node) expirePods(containers []*container, v *validity) {
	hasContainer := map[PodName]bool{}
	for _, c := range containers {
		if pod, ok := c.record.KubernetesPod(); ok {
			hasContainer[pod] = true
		}
	}
	maps.DeleteFunc(n.sandboxes, func(name PodName, _ *Record) bool { return !hasContainer[name] })
	tooMany := pastMaxEnded(slices.Collect(maps.Values(n.deletedPods)), func(pod *deletedPod) ending { return ending{at: pod.at} })
	for name, pod := range n.deletedPods {
		keptFor := Afterlife
		if pod.failed != nil && pod.failed.status.JobFailure != nil {
			keptFor = pod.failed.status.JobFailure.OutlastsPod
		}
		if !tooMany[pod] && !v.hasPassed(pod.at.Add(keptFor)) {
			continue
		}
		pod.failed = nil
		if !hasContainer[name] {
			delete(n.deletedPods, name)
		}
	}
	isDescribed := map[PodName]bool{}
	for _, pod := range n.describedPods() {
		isDescribed[pod.status.PodName] = true
	}
	maps.DeleteFunc(n.podMemories, func(name PodName, _ podMemory) bool { return !hasContainer[name] && !isDescribed[name] })
}

// expireTerminations keeps each for as long as its container, or a pod's status that has it.
func (n *Node) expireTerminations(containers []*container) {
	if len(n.terminations) == 0 {
		return
	}
	kept := map[string]Termination{}
	for _, c := range containers {
		if t, ok := n.terminations[c.record.ID]; ok {
			kept[c.record.ID] = t
		}
	}
	for _, f := range n.feeds {
		for _, pod := range f.pods {
			maps.Copy(kept, pod.status.Terminations)
		}
	}
	n.terminations = kept
}

// expirePasts keeps a service's past for as long as it has a container, and then for serviceMemory.
func (n *Node) expirePasts(containers []*container, v *validity) {
	if len(n.pasts) == 0 {
		return
	}
	for _, c := range containers {
		if p := n.pasts[pastKeyOf(serviceOf(c.record), c.record)]; p != nil {
			p.usedAt = v.now
		}
	}
	tooMany := pastMaxEnded(slices.Collect(maps.Values(n.pasts)), func(p *past) ending { return ending{user: p.user, at: p.usedAt} })
	maps.DeleteFunc(n.pasts, func(_ pastKey, p *past) bool {
		return tooMany[p] || v.hasPassed(p.usedAt.Add(serviceMemory))
	})
}

// ending is whose something was, and when it ended.
type ending struct {
	user string
	at   time.Time
}

func (r *run) ending() ending { return ending{user: r.container.record.User, at: r.endedAt()} }

// pastMaxEnded returns all but each user's last [MaxEnded] to end. Of two that ended together, the one that is listed first stays.
func pastMaxEnded[T comparable](ended []T, endingOf func(T) ending) map[T]bool {
	if len(ended) <= MaxEnded {
		return nil
	}
	latestFirst := slices.Clone(ended)
	slices.SortStableFunc(latestFirst, func(a, b T) int { return endingOf(b).at.Compare(endingOf(a).at) })
	tooMany := map[T]bool{}
	counts := map[string]int{}
	for _, item := range latestFirst {
		user := endingOf(item).user
		counts[user]++
		if counts[user] > MaxEnded {
			tooMany[item] = true
		}
	}
	return tooMany
}
