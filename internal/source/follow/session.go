package follow

import (
	"context"
	"fmt"
	"sync"

	"container_exporter/internal/host"
	"container_exporter/internal/monotonic"
	"container_exporter/internal/node"
)

// Session has one source's table of entries, which outlives its connections: a runtime may forget
// what happened earlier. Its lock also guards the entries and the runtime's own state, and is never
// held during I/O. All exported methods need it.
type Session[E AnyEntry] struct {
	sync.Mutex
	// Containers and Images take what must be read again. Each connection has its own.
	Containers *Queue[node.Key]
	Images     *Queue[Image]
	// IsLossless is true if a connection gets every event, so that no container is read again in rotation.
	IsLossless bool

	user     host.User
	newEntry func() E
	entries  map[node.Key]E
	outbox   outbox

	limitation error
	store      node.Store
	// newer holds the containers that had an event while the listing was under way.
	newer map[node.Key]bool
	// direct is true once events are no longer held back for the listing.
	direct bool
	// unsampled holds the containers that are yet to have their turn in nextSample.
	unsampled []node.Key

	clock monotonic.Clock
	// maxStopped is how many stopped containers are followed, and leftOut how many more there are.
	maxStopped, leftOut int
	// mayTrim is signalled when a stopped container is published.
	mayTrim chan struct{}
}

func newSession[E AnyEntry](user host.User, newEntry func() E) *Session[E] {
	s := &Session[E]{
		user:       user,
		newEntry:   newEntry,
		entries:    map[node.Key]E{},
		maxStopped: node.MaxEnded,
		mayTrim:    make(chan struct{}, 1),
	}
	if user.UID != 0 {
		s.maxStopped = maxUserStopped
	}
	return s
}

// ReportRecord counts and logs a container whose record cannot be read in full.
func (s *Session[E]) ReportRecord(id string, err error) {
	s.outbox.send(node.RecordFailed{Err: fmt.Errorf("container %.64s: %w", id, err)})
}

// SetLimitation says what the source does without, and the remedy. nil clears it.
func (s *Session[E]) SetLimitation(err error) {
	if fmt.Sprint(err) != fmt.Sprint(s.limitation) {
		s.limitation = err
		s.outbox.send(node.Limited{Err: err})
	}
}

// SetStore says where the runtime keeps things. A user's is not accounted for.
func (s *Session[E]) SetStore(store node.Store) {
	if s.user.UID == 0 && store != s.store {
		s.store = store
		s.outbox.send(node.StoreFound{Store: store})
	}
}

// NoteEvent records an event of a container, and tells whether the listing is still under way.
func (s *Session[E]) NoteEvent(key node.Key) (listing bool) {
	if s.newer != nil {
		s.newer[key] = true
	}
	return s.newer != nil
}

// IsNewerThanList tells whether a container had an event that the listing may not reflect.
func (s *Session[E]) IsNewerThanList(key node.Key) bool { return s.newer[key] }

// beginListing prepares for a connection. This and the methods below are called without the lock.
func (s *Session[E]) beginListing(sink node.Sink) {
	s.outbox.setSink(sink)
	s.Lock()
	defer s.Unlock()
	s.newer = map[node.Key]bool{}
	s.direct = false
}

// finishListing tells the node of the listing, once the containers' details have been read. If some
// are slow to come, it gets the others meanwhile.
func (s *Session[E]) finishListing(ctx context.Context, apply func()) {
	s.Lock()
	apply()
	s.newer = nil
	s.Unlock()
	if !s.Containers.Settle(detailsTimeout) {
		s.releaseAll()
		s.Containers.Await(stallTimeout)
	}
	s.Containers.AwaitBacklog(detailsTimeout)
	s.Images.Settle(detailsTimeout)
	if ctx.Err() == nil {
		s.releaseAll()
		s.clearTooMany()
		s.outbox.send(node.Listed{})
	}
}

// releaseAll sends one batch, so that no snapshot has a pod's container without its sandbox, or a
// service's earlier container without its latest.
func (s *Session[E]) releaseAll() {
	s.Lock()
	defer s.Unlock()
	s.direct = true
	var events []node.Event
	for _, e := range s.entries {
		events = append(events, e.entry().takeEvents()...)
	}
	s.outbox.send(events...)
}

func (s *Session[E]) dropAll() {
	s.Lock()
	defer s.Unlock()
	for key := range s.entries {
		s.Drop(key)
	}
}
