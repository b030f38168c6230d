package sourcetest

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Events is a fake runtime's stream of events, which a test can delay, reorder and cut.
type Events[E any] struct {
	mu          sync.Mutex
	holding     bool
	held        []E
	subscribers []chan E
}

// Publish sends an event to those who are subscribed now, unless events are held.
func (s *Events[E]) Publish(event E) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, event)
	if !s.holding {
		s.flush()
	}
}

// Hold keeps events back until Release or Cut.
func (s *Events[E]) Hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

// Release sends the held events, those that early accepts first. It may be nil.
func (s *Events[E]) Release(early func(E) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if early != nil {
		late := slices.DeleteFunc(slices.Clone(s.held), early)
		s.held = append(slices.DeleteFunc(s.held, func(e E) bool { return !early(e) }), late...)
	}
	s.holding = false
	s.flush()
}

// Lose drops the held events, and leaves every stream open.
func (s *Events[E]) Lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = false
	s.held = nil
}

// Cut loses the held events and ends every stream.
func (s *Events[E]) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, subscriber := range s.subscribers {
		close(subscriber)
	}
	s.holding = false
	s.held = nil
	s.subscribers = nil
}

func (s *Events[E]) flush() {
	for _, event := range s.held {
		for _, subscriber := range s.subscribers {
			subscriber <- event
		}
	}
	s.held = nil
}

// Subscribed tells whether anyone listens.
func (s *Events[E]) Subscribed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscribers) > 0
}

// Serve subscribes, calls ready, and then passes each event to send until the stream ends.
func (s *Events[E]) Serve(ctx context.Context, ready func(), send func(E) error) error {
	const moreThanAnyTestSends = 4096
	events := make(chan E, moreThanAnyTestSends)
	s.mu.Lock()
	s.subscribers = append(s.subscribers, events)
	s.mu.Unlock()
	ready()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event, ok := <-events:
			if !ok {
				return errors.New("cut")
			}
			if err := send(event); err != nil {
				return err
			}
		}
	}
}
