package kube

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"container_exporter/internal/kube/api"
	"container_exporter/inventory"
)

const (
	// The pause before another try doubles from the first to the longest, and is cut by
	// up to half at random, so that a cluster's nodes do not all return at once.
	firstPause   = 500 * time.Millisecond
	longestPause = 16 * time.Second
	// steadyAfter is how long a watch must last to show that the server is well.
	steadyAfter = 10 * time.Second
	// maxFruitlessWatches is how many in a row may end early and empty before the server counts as down.
	maxFruitlessWatches = 4
)

// translator tells a sink what the objects of one selection mean.
type translator[T api.Object] interface {
	replace(sink inventory.Sink, all []T)
	put(sink inventory.Sink, object T)
	remove(sink inventory.Sink, object T)
}

// source is an [inventory.Source] that lists a selection and then watches it.
type source[T api.Object] struct {
	client     *api.Client
	selection  api.Selection[T]
	translator translator[T]

	// version is where to resume watching, or empty when a listing is due.
	version string
	// fruitless counts the latest watches that ended early and empty.
	fruitless int
	// pause is owed before the next try. It outlasts a call of Follow.
	pause time.Duration
}

func newSource[T api.Object](client *api.Client, selection api.Selection[T], translator translator[T]) *source[T] {
	return &source[T]{client: client, selection: selection, translator: translator}
}

// Follow resumes a watch that has ended, and lists again after 410 Gone. Both are
// routine, so it returns only for other failures.
func (s *source[T]) Follow(ctx context.Context, sink inventory.Sink) error {
	s.version, s.fruitless = "", 0
	for {
		if err := s.backOff(ctx); err != nil {
			return err
		}
		err := s.watchOnce(ctx, sink)
		switch {
		case api.HasStatus(err, http.StatusGone):
			s.version = ""
		case !errors.Is(err, api.ErrWatchEnded):
			return err
		}
		if s.fruitless == maxFruitlessWatches {
			return fmt.Errorf("%d watches in a row ended at once, check any proxy before the API server: %w", s.fruitless, err)
		}
	}
}

// watchOnce lists if that is due, and then relays one watch to its end.
func (s *source[T]) watchOnce(ctx context.Context, sink inventory.Sink) error {
	s.fruitless++
	watch, err := s.open(ctx, sink)
	if err != nil {
		return err
	}
	defer watch.Close()
	opened := time.Now()
	defer func() {
		if time.Since(opened) >= steadyAfter {
			s.pause, s.fruitless = 0, 0
		}
	}()
	for {
		event, object, err := watch.Next()
		if err != nil {
			return err
		}
		switch event {
		case api.Added, api.Modified:
			s.translator.put(sink, object)
		case api.Deleted:
			s.translator.remove(sink, object)
		case api.Bookmark:
		}
		s.version, s.fruitless = object.Meta().ResourceVersion, 0
	}
}

// open holds a listing back until its watch is granted. Otherwise a role that may
// list and not watch would have the source go up and down at every try.
func (s *source[T]) open(ctx context.Context, sink inventory.Sink) (*api.Watch[T], error) {
	if s.version != "" {
		return s.selection.Watch(ctx, s.client, s.version)
	}
	all, version, err := s.selection.List(ctx, s.client, api.Cached)
	if err != nil {
		return nil, err
	}
	watch, err := s.selection.Watch(ctx, s.client, version)
	if err != nil {
		return nil, err
	}
	s.version = version
	s.translator.replace(sink, all)
	return watch, nil
}

func (s *source[T]) backOff(ctx context.Context) error {
	pause := s.pause/2 + rand.N(s.pause/2+1)
	s.pause = min(max(2*s.pause, firstPause), longestPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
