package follow

import (
	"slices"
	"testing"

	"container_exporter/internal/linux"
	"container_exporter/inventory"
)

// blockedSink records the ids that it is given, once it is released.
type blockedSink struct {
	inventory.Sink

	release chan struct{}
	ids     []string
}

func (s *blockedSink) Put(c *inventory.Container) {
	<-s.release
	s.ids = append(s.ids, c.ID)
}

func TestSlowSinkDelaysNoEvent(t *testing.T) {
	sink := &blockedSink{release: make(chan struct{})}
	session, want := newSession(sink, linux.User{}), []string{"a", "b", "c"}
	for _, id := range want {
		session.Lock()
		session.PutNow(inventory.Container{ID: id})
		session.Unlock()
	}
	close(sink.release)
	if session.close(); !slices.Equal(sink.ids, want) {
		t.Errorf("the sink got %v, want %v", sink.ids, want)
	}
}
