package follow

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// recorded is a session that only the test's goroutine uses, and the batches that it has sent.
type recorded struct {
	*Session[*Entry]
	t       *testing.T
	batches [][]node.Event
}

// newRecorded returns one whose first listing is complete.
func newRecorded(t *testing.T, user host.User) *recorded {
	s := &recorded{Session: newSession(user, newEntry), t: t}
	s.Containers = NewQueue(t.Context(), func(context.Context, node.Key) bool { return true })
	s.Images = NewQueue(t.Context(), func(context.Context, Image) bool { return true })
	s.reconnect()
	s.finishListing(t.Context(), func() {})
	s.expect("an empty listing", node.Listed{})
	return s
}

func (s *recorded) reconnect() {
	s.beginListing(func(events ...node.Event) { s.batches = append(s.batches, events) })
}

// take returns the batches since it was last called.
func (s *recorded) take() [][]node.Event {
	s.outbox.flush()
	batches := s.batches
	s.batches = nil
	return batches
}

// expect checks that exactly these events were sent, in one batch.
func (s *recorded) expect(when string, events ...node.Event) {
	s.t.Helper()
	var want [][]node.Event
	if len(events) > 0 {
		want = append(want, events)
	}
	sameText := cmp.Comparer(func(a, b error) bool { return a == nil && b == nil || a != nil && b != nil && a.Error() == b.Error() })
	if diff := cmp.Diff(want, s.take(), sameText); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", when, diff)
	}
}

var webKey = node.Key{Runtime: node.Docker, ID: "web"}

func webIs(state node.State) node.Described {
	return node.Described{Record: &node.Record{Runtime: node.Docker, ID: "web", State: state}}
}

func TestAListingIsOneBatchAndThenListed(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.reconnect()
	s.finishListing(t.Context(), func() {
		for i := range 3 {
			s.Publish(s.Add(numbered(i)))
		}
	})
	got := s.take()
	if len(got) != 2 || len(got[0]) != 3 || !cmp.Equal(got[1], []node.Event{node.Listed{}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAConnectionThatHasEndedIsNotListed(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.reconnect()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.finishListing(ctx, func() { s.Publish(s.Add(webKey)) })
	s.expect("after its end")

	s.reconnect()
	s.finishListing(t.Context(), func() {})
	want := [][]node.Event{{webIs(node.Unknown)}, {node.Listed{}}}
	if diff := cmp.Diff(want, s.take()); diff != "" {
		t.Errorf("the next listing (-want +got):\n%s", diff)
	}
}

func TestALimitationIsSentOnlyWhenItChanges(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.SetLimitation(nil)
	s.expect("with none")
	s.SetLimitation(errors.New("no socket"))
	s.SetLimitation(errors.New("no socket"))
	s.expect("with one, twice", node.Limited{Err: errors.New("no socket")})
	s.SetLimitation(nil)
	s.expect("cleared", node.Limited{})
}

func TestABadRecordIsReportedWithItsID(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.ReportRecord("web", ErrRecord)
	s.expect("reported", node.RecordFailed{Err: errors.New("container web: malformed record")})
}
