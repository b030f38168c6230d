package docker

import (
	"context"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Subscribe asks for the events that matter, so that the daemon never sends the three
// of each run of a health check.
func (s *connection) Subscribe(ctx context.Context) (receive func() error, err error) {
	filters := client.Filters{}.Add("type", string(events.ContainerEventType), string(events.ImageEventType), string(events.NetworkEventType))
	for _, action := range []events.Action{
		events.ActionCreate, events.ActionStart, events.ActionKill, events.ActionOOM, events.ActionDie, events.ActionStop,
		events.ActionDestroy, events.ActionRename, events.ActionUpdate, events.ActionHealthStatus,
		events.ActionPause, events.ActionUnPause, events.ActionDisconnect,
		events.ActionTag, events.ActionUnTag, events.ActionPull, events.ActionLoad, events.ActionImport, events.ActionDelete,
	} {
		filters.Add("event", string(action))
	}
	// The daemon answers before it has subscribed us. Since covers that gap.
	stream := s.client.Events(ctx, client.EventsListOptions{Since: time.Now().Format(time.RFC3339Nano), Filters: filters})
	return func() error { return s.receive(stream) }, ctx.Err()
}

func (s *connection) receive(stream client.EventsResult) error {
	for {
		select {
		case event := <-stream.Messages:
			s.handle(event)
		case err := <-stream.Err:
			return err
		}
	}
}

func (s *connection) handle(event events.Message) {
	s.Lock()
	defer s.Unlock()
	switch event.Type {
	case events.ContainerEventType:
		s.containerEvent(event)
	case events.ImageEventType:
		s.markImages()
	case events.NetworkEventType:
		// Leaving its network is the only sign that a container's start has failed.
		if id := event.Actor.Attributes["container"]; s.entries[id] != nil {
			s.Containers.Mark(keyOf(id))
		}
	default:
	}
}

func (s *connection) containerEvent(event events.Message) {
	id, attributes, at := event.Actor.ID, event.Actor.Attributes, time.Unix(0, event.TimeNano).UTC()
	s.NoteEvent(keyOf(id))
	e := s.entry(id)
	switch event.Action {
	case events.ActionDestroy:
		s.drop(id)
		return
	case events.ActionCreate:
		if !e.described() {
			e.announce(attributes, at)
		}
	case events.ActionStart:
		e.started(at)
		s.publish(e)
	case events.ActionKill:
		signal, _ := strconv.Atoi(attributes["signal"])
		e.signalled(syscall.Signal(signal), at)
	case events.ActionStop:
		e.stopped()
		s.publishNow(e)
	case events.ActionOOM:
		e.outOfMemory(at)
		s.publishNow(e)
	case events.ActionDie:
		if code, err := strconv.Atoi(attributes["exitCode"]); err == nil {
			e.died(code, at)
			s.publishNow(e)
		}
	default:
	}
	// A signal or an OOM kill changes nothing that an inspect shows, until the exit.
	if !e.inspected || event.Action != events.ActionKill && event.Action != events.ActionOOM {
		s.Containers.Mark(keyOf(id))
	}
}

// publishNow reports an exit or an OOM kill, even if the container has not been
// inspected yet: it may be gone before it can be.
func (s *connection) publishNow(e *entry) {
	if e.Name != "" {
		s.PutNow(e.Container)
	}
}
