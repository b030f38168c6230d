package web

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// slowAfter is how long a request waits for room before it evicts clients that still read, but
	// slowly. It is longer than stuckAfter, so that those that have stopped go first.
	slowAfter = 2 * stuckAfter
	// evictionInterval is how often a request that waits for room looks for clients to evict.
	evictionInterval = stuckAfter / 10
)

var errNoSnapshot = errors.New("the request that took the snapshot panicked")

// snapshots limits the snapshots of the node that responses keep in memory. A request shares the
// snapshot that is being taken, or else takes one. At the limit it first waits for one to be
// released, and evicts clients that are slow to do so. All who come meanwhile share its snapshot,
// so the wait does not grow with their number.
type snapshots[T any] struct {
	limit int
	take  func() (value T, free func())
	// released wakes the request that waits for room.
	released chan struct{}

	mu sync.Mutex
	// held has the snapshots that are complete and have clients.
	held []*snapshot[T]
	// next is being taken, or waits for room. It is nil if there is no such snapshot.
	next *snapshot[T]
}

type snapshot[T any] struct {
	clients []*activeRequest // Guarded by the lock of snapshots.

	// done is closed once the fields below are final.
	done  chan struct{}
	began time.Time
	value T
	// free is called when no client is left. It is nil if taking the snapshot panicked.
	free func()
}

func newSnapshots[T any](limit int, take func() (value T, free func())) *snapshots[T] {
	return &snapshots[T]{limit: limit, take: take, released: make(chan struct{}, 1)}
}

// acquire returns a snapshot that was completed after the call. The client must release it.
func (s *snapshots[T]) acquire(client *activeRequest) (*snapshot[T], error) {
	next, isFirst := s.joinNext(client)
	if isFirst {
		s.complete(next)
	}
	<-next.done
	if next.free == nil {
		return nil, errNoSnapshot
	}
	return next, nil
}

func (s *snapshots[T]) joinNext(client *activeRequest) (next *snapshot[T], isFirst bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isFirst = s.next == nil
	if isFirst {
		s.next = &snapshot[T]{done: make(chan struct{})}
	}
	s.next.clients = append(s.next.clients, client)
	return s.next, isFirst
}

func (s *snapshots[T]) complete(next *snapshot[T]) {
	defer func() { // Even after a panic, or every later request would wait for ever.
		s.mu.Lock()
		defer s.mu.Unlock()
		if next.free != nil {
			s.held = append(s.held, next)
		}
		s.next = nil
		close(next.done)
	}()
	s.makeRoom()
	next.began = time.Now()
	next.value, next.free = s.take()
}

// join adds a client to an earlier snapshot, whose value must stay valid after free. The client
// must release it.
func (s *snapshots[T]) join(earlier *snapshot[T], client *activeRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(earlier.clients) == 0 {
		s.held = append(s.held, earlier)
	}
	earlier.clients = append(earlier.clients, client)
}

func (s *snapshots[T]) release(held *snapshot[T], client *activeRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held.clients = without(held.clients, client)
	if len(held.clients) > 0 {
		return
	}
	s.held = without(s.held, held)
	held.free()
	select {
	case s.released <- struct{}{}:
	default:
	}
}

func (s *snapshots[T]) makeRoom() {
	began := time.Now()
	for {
		hasRoom, slowClients := s.checkRoom(time.Since(began))
		if hasRoom {
			return
		}
		for _, client := range slowClients {
			client.evict()
		}
		timeout := evictionInterval
		if len(slowClients) > 0 {
			timeout = stuckAfter // They need time to fail, and no others should be evicted meanwhile.
		}
		select {
		case <-s.released:
		case <-time.After(timeout):
		}
	}
}

// checkRoom returns, if there is no room, the clients of the snapshot that has gone longest without
// progress. It spares a snapshot that has one client that keeps up.
func (s *snapshots[T]) checkRoom(waited time.Duration) (hasRoom bool, slowClients []*activeRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) < s.limit {
		return true, nil
	}
	select {
	case <-s.released: // That room has been used.
	default:
	}
	blocked := (*activeRequest).blockedFor
	if waited >= slowAfter {
		blocked = (*activeRequest).blockedInTotal
	}
	slow := slices.DeleteFunc(slices.Clone(s.held), func(held *snapshot[T]) bool { return held.least(blocked) < stuckAfter })
	if len(slow) == 0 {
		return false, nil
	}
	slowest := slices.MaxFunc(slow, func(a, b *snapshot[T]) int {
		return cmp.Compare(a.least((*activeRequest).blockedFor), b.least((*activeRequest).blockedFor))
	})
	return false, slices.Clone(slowest.clients)
}

// least returns the shortest duration among the snapshot's clients.
func (s *snapshot[T]) least(of func(*activeRequest) time.Duration) time.Duration {
	least := time.Duration(math.MaxInt64)
	for _, client := range s.clients {
		least = min(least, of(client))
	}
	return least
}

func without[E comparable](all []E, unwanted E) []E {
	return slices.DeleteFunc(all, func(e E) bool { return e == unwanted })
}
