package follow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"container_exporter/internal/node"
)

// A runtime keeps a stopped container until somebody removes it, so only those that ended last are
// followed. A [Selection] keeps the others from being read, and trim forgets those that have
// been overtaken since.

// maxUserStopped leaves half of a user's containers for those that run.
const maxUserStopped = MaxUserContainers / 2

// stop is when a container ended, or was created if it never has.
type stop struct {
	key node.Key
	at  time.Time
}

// latestFirst is a total order, so that a listing and trim agree on which containers stay.
func latestFirst(a, b stop) int {
	return cmp.Or(b.at.Compare(a.at), cmp.Compare(a.key.ID, b.key.ID), cmp.Compare(a.key.Namespace, b.key.Namespace))
}

// isActive is true of a container that runs, is paused, or is about to run.
func isActive(c *node.Container) bool {
	return c.State == node.Running || c.State == node.Restarting || c.PID != 0
}

// earliestEnd is when a container stopped, or now if it is active.
func earliestEnd(c *node.Container, now time.Time) time.Time {
	switch {
	case isActive(c):
		return now
	case c.Exit == nil:
		return c.CreatedAt
	default:
		return Later(c.CreatedAt, c.Exit.At)
	}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Selection takes a listing one container at a time, and holds only those that are to be followed.
// T is what the listing says of one. Its methods are called without the session's lock.
type Selection[T any] struct {
	session *Session
	known   map[node.Key]time.Time
	active  []T
	stopped []candidate[T]
	leftOut int
}

type candidate[T any] struct {
	stop
	item T
}

// NewSelection returns an empty selection.
func NewSelection[T any](session *Session) *Selection[T] {
	session.Lock()
	defer session.Unlock()
	return &Selection[T]{session: session, known: session.stopTimes()}
}

// AddActive takes a container that runs, is paused, or is about to run.
func (s *Selection[T]) AddActive(item T) { s.active = append(s.active, item) }

// AddStopped takes any other. earliest must not be after its real end, or each listing would have
// it read only to be forgotten. Its time of creation will do.
func (s *Selection[T]) AddStopped(key node.Key, earliest time.Time, item T) {
	s.stopped = append(s.stopped, candidate[T]{stop{key, Later(earliest, s.known[key])}, item})
	if len(s.stopped) >= 2*s.session.maxStopped {
		s.keepLatest()
	}
}

func (s *Selection[T]) keepLatest() {
	slices.SortFunc(s.stopped, func(a, b candidate[T]) int { return latestFirst(a.stop, b.stop) })
	kept := min(len(s.stopped), s.session.maxStopped)
	s.leftOut += len(s.stopped) - kept
	s.stopped = s.stopped[:kept]
}

// Finish ends a complete listing. It returns the active containers, and then the latest to end.
func (s *Selection[T]) Finish() []T {
	s.keepLatest()
	s.session.Lock()
	s.session.setLeftOut(s.leftOut)
	s.session.Unlock()
	all := s.active
	for _, c := range s.stopped {
		all = append(all, c.item)
	}
	return all
}

// LeftOut returns about how many stopped containers the runtime has that are not followed.
func (s *Session) LeftOut() int { return s.leftOut }

func (s *Session) setLeftOut(count int) {
	s.leftOut = count
	if count > 0 && s.reporter != nil {
		s.send(func() { s.reporter.ReportLeftOut(count, s.maxStopped) })
	}
}

// stops returns the stopped containers. A pod's sandbox lasts as long as the pod's containers, whose
// conditions depend on its labels.
func (s *Session) stops() []stop {
	now := time.Now()
	podStoppedAt := map[string]time.Time{}
	for _, c := range s.records {
		if uid := c.Labels[node.LabelPodUID]; uid != "" {
			podStoppedAt[uid] = Later(podStoppedAt[uid], earliestEnd(c, now))
		}
	}
	stops := make([]stop, 0, len(s.records))
	for key, c := range s.records {
		at := earliestEnd(c, now)
		if c.IsSandbox() {
			at = Later(at, podStoppedAt[c.Labels[node.LabelPodUID]])
		}
		if !isActive(c) {
			stops = append(stops, stop{key, at})
		}
	}
	return stops
}

// stopTimes returns the earliest that each known container can have ended. A listing may not tell.
func (s *Session) stopTimes() map[node.Key]time.Time {
	times := make(map[node.Key]time.Time, len(s.records))
	maps.Copy(times, s.earlierStops)
	now := time.Now()
	for key := range s.records {
		times[key] = now
	}
	for _, stopped := range s.stops() {
		times[stopped.key] = stopped.at
	}
	return times
}

// keepTrimming trims whenever there may be too many stopped containers, until ctx ends.
func (s *Session) keepTrimming(ctx context.Context, forget func(node.Key)) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.mayTrim:
		case <-retry:
		}
		s.Lock()
		done := s.trim(forget)
		s.Unlock()
		retry = nil
		if !done {
			retry = time.After(slowRead)
		}
	}
}

// trim forgets the stopped containers past the limit. It returns false if one had to stay because it
// is being read: it may have run again.
func (s *Session) trim(forget func(node.Key)) (done bool) {
	stops := s.stops()
	if len(stops) <= s.maxStopped {
		return true
	}
	slices.SortFunc(stops, latestFirst)
	done = true
	before := len(s.records)
	for _, old := range stops[s.maxStopped:] {
		if s.Containers.IsReading(old.key) {
			done = false
		} else {
			forget(old.key)
		}
	}
	s.setLeftOut(s.leftOut + before - len(s.records))
	return done
}
