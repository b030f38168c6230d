package docker

import (
	"context"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"container_exporter/inventory"
)

// Subscribe asks for the events that matter, so that the daemon never sends the three
// of each run of a health check.
func (s *connection) Subscribe(ctx context.Context) (receive func() error, err error) {
	filters := client.Filters{}.Add("type", string(events.ContainerEventType), string(events.ImageEventType), string(events.NetworkEventType))
	for _, action := range []events.Action{
		events.ActionCreate, events.ActionStart, events.ActionKill, events.ActionOOM, events.ActionDie, events.ActionStop,
		events.ActionDestroy, events.ActionRename, events.ActionUpdate, events.ActionHealthStatus,
		events.ActionPause, events.ActionUnPause, events.ActionRestart, events.ActionAttach, events.ActionConnect, events.ActionDisconnect,
		events.ActionTag, events.ActionUnTag, events.ActionPull, events.ActionLoad, events.ActionImport, events.ActionDelete,
	} {
		filters.Add("event", string(action))
	}
	now := time.Now().Format(time.RFC3339Nano)
	s.replay(ctx, now, filters)
	// The daemon answers before it has subscribed us. Since covers that gap.
	stream := s.client.Events(ctx, client.EventsListOptions{Since: now, Filters: filters})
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
		// Up to Docker 27, a start that fails shows only in joining and leaving a network.
		if e := s.entries[event.Actor.Attributes["container"]]; e != nil {
			e.starting = e.starting || event.Action == events.ActionConnect && e.State != inventory.Running
			s.Containers.Mark(e.Key())
		}
	default:
	}
}

func (s *connection) containerEvent(event events.Message) {
	id, at := event.Actor.ID, time.Unix(0, event.TimeNano).UTC()
	s.NoteEvent(keyOf(id))
	e := s.entry(id)
	switch event.Action {
	case events.ActionDestroy:
		if e.starting && e.startedAt.IsZero() && e.StartedAt.IsZero() {
			e.removedWhileStarting(at)
			s.publishNow(e)
		}
		s.drop(id)
		return
	case events.ActionCreate:
		if !e.described() {
			e.announce(event.Actor.Attributes, at)
		}
	case events.ActionAttach: // "docker run" attaches just before it starts the container.
		e.starting = e.starting || e.State == inventory.Created
	case events.ActionRestart:
		e.otherRestarts++
	default:
	}
	if e.apply(event) {
		s.publishNow(e)
	} else {
		s.publish(e)
	}
	// A signal or an OOM kill changes nothing that an inspect shows, until the exit.
	if !e.inspected || event.Action != events.ActionKill && event.Action != events.ActionOOM {
		s.Containers.Mark(keyOf(id))
	}
}
