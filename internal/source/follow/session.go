package follow

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"container_exporter/inventory"
)

// Session is the state of one connection. Its lock also guards the runtime's own records. It
// is never held during I/O: the sink is called in order, from a goroutine of its own.
// All exported methods need the lock.
type Session struct {
	sync.Mutex
	// Containers and Images take what must be read again.
	Containers *Queue[inventory.Key]
	Images     *Queue[Image]

	sink    inventory.Sink
	records map[inventory.Key]*inventory.Container
	// newer holds the containers that had an event while the listing was under way.
	newer  map[inventory.Key]bool
	listed bool

	pending []func()
	sending sync.WaitGroup
}

func newSession(sink inventory.Sink) *Session {
	return &Session{sink: sink, records: map[inventory.Key]*inventory.Container{}, newer: map[inventory.Key]bool{}}
}

// NoteEvent records an event of a container, and tells whether the listing is still under way.
func (s *Session) NoteEvent(key inventory.Key) (listing bool) {
	if s.newer != nil {
		s.newer[key] = true
	}
	return s.newer != nil
}

// IsNewerThanList tells whether a container had an event that the listing may not reflect.
func (s *Session) IsNewerThanList(key inventory.Key) bool { return s.newer[key] }

// Put publishes a container if it has changed. Until the listing is complete, it is only collected.
func (s *Session) Put(c inventory.Container) { s.put(&c, s.listed) }

// PutNow is Put for an exit or an OOM kill, which cannot wait for the listing.
func (s *Session) PutNow(c inventory.Container) { s.put(&c, true) }

func (s *Session) put(c *inventory.Container, now bool) {
	if reflect.DeepEqual(c, s.records[c.Key()]) {
		return
	}
	s.records[c.Key()] = c
	if now {
		s.send(func() { s.sink.Put(c) })
	}
}

// Remove withdraws a container.
func (s *Session) Remove(key inventory.Key) {
	if s.records[key] != nil && s.listed {
		s.send(func() { s.sink.Remove(key) })
	}
	delete(s.records, key)
}

// finishListing gives the sink the listing, once the containers' details have been read.
func (s *Session) finishListing(ctx context.Context, apply func()) {
	s.Lock()
	apply()
	s.newer = nil
	s.Unlock()
	s.Containers.Settle(detailsTimeout)
	s.Images.Settle(detailsTimeout)

	s.Lock()
	defer s.Unlock()
	if s.listed = ctx.Err() == nil; s.listed {
		all := slices.Collect(maps.Values(s.records))
		s.send(func() { s.sink.Replace(all) })
	}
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
