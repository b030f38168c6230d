package sourcetest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// Loss is how a source may lose events in a property test. It decides what may mend the result.
type Loss string

const (
	// NoLoss leaves the events alone to make the result right.
	NoLoss Loss = "no event is lost"
	// BrokenStream is mended by the listing with which the source reconnects.
	BrokenStream Loss = "the stream breaks"
	// SilentLoss is mended by one further listing.
	SilentLoss Loss = "events are lost in silence"
)

// ReadInFull is how many containers one listing reads in full. Among more, a change that a listing
// does not show waits for its turn.
const ReadInFull = 4

// CheckUnder checks a property under each loss.
func CheckUnder(t *testing.T, losses []Loss, property func(*rapid.T, Loss)) {
	t.Helper()
	for _, loss := range losses {
		t.Run(string(loss), func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) { property(t, loss) })
		})
	}
}

// Actions are what may happen next in a property test. rapid prefers the names that sort first.
type Actions map[string]func()

// DoOne draws an action, and does it.
func (a Actions) DoOne(t *rapid.T) {
	a[rapid.SampledFrom(slices.Sorted(maps.Keys(a))).Draw(t, "action")]()
}

// Faults returns what may happen to the stream under a loss.
func (s *Events[E]) Faults(loss Loss) Actions {
	actions := Actions{"hold events": s.Hold, "release events": func() { s.Release(nil) }}
	if loss != NoLoss {
		actions["lose events and break"] = s.Cut
	}
	if loss == SilentLoss {
		actions["lose events"] = s.Lose
	}
	return actions
}

// AwaitSameAs waits until r holds what a fresh run does, with no more help than the loss allows. present
// clears in a container what only one who watched can know, or returns false to leave it out.
func (r *Run) AwaitSameAs(t T, fresh *Run, loss Loss, present func(*Container) bool) {
	t.Helper()
	if loss == SilentLoss {
		r.ListAgain(t)
	}
	presentOf := func(run *Run) map[string]Container {
		all := map[string]Container{}
		for name, c := range run.Containers() {
			if present(&c) {
				all[name] = c
			}
		}
		return all
	}
	Eventually(t, func() error {
		if diff := cmp.Diff(presentOf(fresh), presentOf(r)); diff != "" {
			return fmt.Errorf("the node differs from a fresh listing (-fresh +followed):\n%s", diff)
		}
		return nil
	})
	if listings := r.listings.Load(); loss == NoLoss && listings != 1 {
		t.Fatal("the source listed ", listings, " times, so its events may have done nothing")
	}
}
