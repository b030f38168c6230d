package follow

import (
	"slices"
	"testing"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// blockedSink records the ids that it is given, once it is released.
type blockedSink struct {
	node.Sink

	release chan struct{}
	ids     []string
}

func (s *blockedSink) Put(c *node.Container) {
	<-s.release
	s.ids = append(s.ids, c.ID)
}

func TestSlowSinkDelaysNoEvent(t *testing.T) {
	sink := &blockedSink{release: make(chan struct{})}
	session, want := newSession(sink, host.User{}), []string{"a", "b", "c"}
	for _, id := range want {
		session.Lock()
		session.PutNow(node.Container{ID: id})
		session.Unlock()
	}
	close(sink.release)
	if session.close(); !slices.Equal(sink.ids, want) {
		t.Errorf("the sink got %v, want %v", sink.ids, want)
	}
}
