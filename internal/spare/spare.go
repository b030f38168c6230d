// Package spare keeps one large value for reuse. A sync.Pool would keep one for each
// processor, and lose them to the garbage collector between two scrapes.
package spare

import "sync/atomic"

// Slot holds at most one value that nobody uses. The zero Slot is empty.
type Slot[T any] struct{ value atomic.Pointer[T] }

// Take returns the value that was kept, or else a zero one.
func (s *Slot[T]) Take() *T {
	if value := s.value.Swap(nil); value != nil {
		return value
	}
	return new(T)
}

// Keep takes a value that the caller is done with.
func (s *Slot[T]) Keep(value *T) { s.value.Store(value) }
