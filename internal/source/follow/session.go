package follow

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// Session is the state of one connection. Its lock also guards the runtime's own records. It
// is never held during I/O: the sink is called in order, from a goroutine of its own.
// All exported methods need the lock.
type Session struct {
	sync.Mutex
	// Containers and Images take what must be read again.
	Containers *Queue[node.Key]
	Images     *Queue[Image]

	sink node.Sink
	// reporter is nil if the sink is none.
	reporter   node.Reporter
	limitation error
	records    map[node.Key]*node.Container
	// newer holds the containers that had an event while the listing was under way.
	newer map[node.Key]bool
	// direct is true once records are no longer collected for the listing.
	direct bool
	// unsampled holds the containers that are yet to have their turn in nextSample.
	unsampled []node.Key

	// maxStopped is how many stopped containers are followed, and leftOut how many more there are.
	maxStopped, leftOut int
	// earlierStops has the last connection's stopTimes, until this one has listed.
	earlierStops map[node.Key]time.Time
	// mayTrim is signalled when a stopped container is published.
	mayTrim chan struct{}

	pending []func()
	sending sync.WaitGroup
}

func newSession(sink node.Sink, user host.User) *Session {
	s := &Session{
		sink: sink, records: map[node.Key]*node.Container{}, newer: map[node.Key]bool{},
		maxStopped: node.MaxEnded, mayTrim: make(chan struct{}, 1),
	}
	s.reporter, _ = sink.(node.Reporter)
	if user.UID != 0 {
		s.sink = userSink{sink, user}
		s.maxStopped = maxUserStopped
	}
	return s
}

// ReportRecord counts and logs a container whose record cannot be read in full.
func (s *Session) ReportRecord(id string, err error) {
	if s.reporter != nil {
		s.send(func() { s.reporter.ReportRecord(fmt.Errorf("container %.64s: %w", id, err)) })
	}
}

// SetLimitation says what the source does without, and the remedy. nil clears it.
func (s *Session) SetLimitation(err error) {
	if s.reporter != nil && fmt.Sprint(err) != fmt.Sprint(s.limitation) {
		s.limitation = err
		s.send(func() { s.reporter.SetLimitation(err) })
	}
}

// NoteEvent records an event of a container, and tells whether the listing is still under way.
func (s *Session) NoteEvent(key node.Key) (listing bool) {
	if s.newer != nil {
		s.newer[key] = true
	}
	return s.newer != nil
}

// IsNewerThanList tells whether a container had an event that the listing may not reflect.
func (s *Session) IsNewerThanList(key node.Key) bool { return s.newer[key] }

// Put publishes a container if it has changed. Until the listing is complete, it is only collected.
func (s *Session) Put(c node.Container) { s.put(&c, s.direct) }

// PutNow is Put for an exit or an OOM kill, which cannot wait for the listing.
func (s *Session) PutNow(c node.Container) { s.put(&c, true) }

func (s *Session) put(c *node.Container, now bool) {
	if reflect.DeepEqual(c, s.records[c.Key()]) {
		return
	}
	s.records[c.Key()] = c
	if now {
		s.send(func() { s.sink.Put(c) })
	}
	if !isActive(c) && len(s.records) > s.maxStopped {
		signal(s.mayTrim)
	}
}

// Remove withdraws a container.
func (s *Session) Remove(key node.Key) {
	if s.records[key] != nil && s.direct {
		s.send(func() { s.sink.Remove(key) })
	}
	delete(s.records, key)
}

// finishListing gives the sink the listing, once the containers' details have been read. If some
// are slow to come, the sink gets the others meanwhile.
func (s *Session) finishListing(ctx context.Context, apply func()) {
	s.Lock()
	apply()
	s.newer = nil
	s.Unlock()
	if !s.Containers.Settle(detailsTimeout) {
		s.Lock()
		s.direct = true
		for _, c := range s.records {
			s.send(func() { s.sink.Put(c) })
		}
		s.Unlock()
		s.Containers.Await(stallTimeout)
	}
	s.Containers.AwaitBacklog(detailsTimeout)
	s.Images.Settle(detailsTimeout)
	s.Lock()
	defer s.Unlock()
	if ctx.Err() == nil {
		all := slices.Collect(maps.Values(s.records))
		s.direct = true
		s.earlierStops = nil
		s.send(func() { s.sink.Replace(all) })
	}
}

// nextSample returns a few containers, all in their turn. They are read again with each listing,
// which finds the changes that a cheap listing does not show.
func (s *Session) nextSample() (sample []node.Key) {
	const size = 4
	if len(s.unsampled) == 0 {
		s.unsampled = slices.Collect(maps.Keys(s.records))
	}
	n := min(size, len(s.unsampled))
	sample, s.unsampled = s.unsampled[:n], s.unsampled[n:]
	return slices.DeleteFunc(sample, func(key node.Key) bool { return s.records[key] == nil })
}

// withdrawAll is for a session that has ended.
func (s *Session) withdrawAll() {
	for key := range s.records {
		s.sink.Remove(key)
	}
	clear(s.records)
}

// flush returns when the sink has had all that was sent so far.
func (s *Session) flush() {
	done := make(chan struct{})
	s.Lock()
	s.send(func() { close(done) })
	s.Unlock()
	<-done
}

// send queues a call to the sink. A call stays in the queue while it runs, so that only one does.
func (s *Session) send(call func()) {
	if s.pending = append(s.pending, call); len(s.pending) > 1 {
		return
	}
	s.sending.Go(func() {
		for next := call; next != nil; {
			next()
			s.Lock()
			s.pending[0], s.pending, next = nil, s.pending[1:], nil
			if len(s.pending) > 0 {
				next = s.pending[0]
			}
			s.Unlock()
		}
	})
}

func (s *Session) close() { s.sending.Wait() }
