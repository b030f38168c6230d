package follow

import (
	"slices"
	"testing"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

func TestTheNodeHearsOnlyOfWhatIsPublished(t *testing.T) {
	s := newRecorded(t, host.User{})
	e := s.Add(webKey)
	if s.Add(webKey) != e || s.Lookup(webKey) != e || e.Key() != webKey || s.Count() != 1 {
		t.Errorf("after adding it twice: %v", s.entries)
	}
	s.Drop(webKey)
	s.Drop(webKey)
	s.expect("added and dropped")
}

func TestADroppedContainerComesBackAsANewOne(t *testing.T) {
	s := newRecorded(t, host.User{})
	var entries []*Entry
	for range 2 {
		s.Drop(webKey)
		if len(entries) > 0 {
			s.expect("dropped", node.Removed{Key: webKey})
		}
		e := s.Add(webKey)
		e.BeginRun()
		s.Publish(e)
		s.expect("added", webIs(node.Unknown), node.RunStarted{Key: webKey, Run: nth(1)})
		entries = append(entries, e)
	}
	if s.Has(entries[0]) || !s.Has(entries[1]) {
		t.Error("a read that began before the drop cannot tell that its entry is gone")
	}
}

func TestOnlyWhatCannotWaitIsSentDuringAListing(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.reconnect()
	e := s.Add(webKey)
	e.State = node.Created
	s.Publish(e)
	e.State = node.Running
	r := e.BeginRun()
	s.Publish(e)
	s.expect("published")

	e.State = node.Exited
	r.Exit = &node.Exit{Code: 3}
	s.PublishNow(e)
	s.expect("published now", webIs(node.Exited), node.RunStarted{Key: webKey, Run: nth(1)}, node.RunExited{Key: webKey, Run: nth(1), Exit: r.Exit})
	s.finishListing(t.Context(), func() {})
	s.expect("listed", node.Listed{})
}

func TestAHeldExitComesBeforeTheRemoval(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.reconnect()
	e := s.Add(webKey)
	exit := &node.Exit{Code: 3}
	e.BeginRun().Exit = exit
	s.Publish(e)
	s.Drop(webKey)
	s.expect("dropped",
		webIs(node.Unknown), node.RunStarted{Key: webKey, Run: nth(1)}, node.RunExited{Key: webKey, Run: nth(1), Exit: exit}, node.Removed{Key: webKey})
}

func TestEachEventOfAUsersContainerIsUnderThatUser(t *testing.T) {
	s := newRecorded(t, host.User{UID: 1000, Name: "eve"})
	e := s.Add(webKey)
	e.User = "adam"
	e.BeginRun()
	s.Publish(e)
	owned := &node.Record{Runtime: node.Docker, Namespace: "1000", User: "eve", UID: 1000, ID: "web"}
	s.expect("published", node.Described{Record: owned}, node.RunStarted{Key: owned.Key(), Run: nth(1)})
	if !s.Has(e) {
		t.Error("the source no longer finds it by its own key")
	}
	s.Drop(webKey)
	s.expect("dropped", node.Removed{Key: owned.Key()})
}

func TestOnlyAUsersTableHasALimit(t *testing.T) {
	for user, want := range map[host.User][]node.Event{rootAndUser[0]: nil, rootAndUser[1]: {node.Limited{Err: ErrTooMany}}} {
		s := newRecorded(t, user)
		for i := range MaxUserContainers {
			s.Add(numbered(i))
		}
		if s.Add(numbered(0)) == nil {
			t.Errorf("user %q: a full table refuses a container that it has", user.Name)
		}
		s.expect("at the limit")
		if isRefused := s.Add(webKey) == nil; isRefused != (want != nil) {
			t.Errorf("user %q: one more is refused: %v", user.Name, isRefused)
		}
		s.expect("past the limit", want...)
	}
}

func TestUnlisted(t *testing.T) {
	s := newRecorded(t, host.User{})
	s.Add(webKey)
	s.Add(numbered(1))
	if got := s.Unlisted(func(key node.Key) bool { return key != webKey }); !slices.Equal(got, []node.Key{webKey}) {
		t.Errorf("got %v", got)
	}
}

func TestADroppedContainerLosesItsTurnInTheSample(t *testing.T) {
	s := newRecorded(t, host.User{})
	for i := range sampleSize + 2 {
		s.Add(numbered(i))
	}
	first := s.nextSample()
	rest := s.Unlisted(func(key node.Key) bool { return slices.Contains(first, key) })
	s.Drop(rest[0])
	if got := s.nextSample(); len(first) != sampleSize || !slices.Equal(got, rest[1:]) {
		t.Errorf("got %v and then %v, want %v", first, got, rest[1:])
	}
}
