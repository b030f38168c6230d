package docker

import (
	"context"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// subscribe asks for the events that matter, so that the daemon never sends the three
// of each run of a health check.
func (s *session) subscribe(ctx context.Context) client.EventsResult {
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
	return s.client.Events(ctx, client.EventsListOptions{Since: time.Now().Format(time.RFC3339Nano), Filters: filters})
}

func (s *session) followEvents(stream client.EventsResult) error {
	for {
		select {
		case event := <-stream.Messages:
			s.handle(event)
		case err := <-stream.Err:
			return fmt.Errorf("the stream of events ended: %w", err)
		}
	}
}

func (s *session) handle(event events.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.Type {
	case events.ContainerEventType:
		s.containerEvent(event)
	case events.ImageEventType:
		s.markImages()
	case events.NetworkEventType:
		// Leaving its network is the only sign that a container's start has failed.
		if id := event.Actor.Attributes["container"]; s.entries[id] != nil {
			s.containers.Mark(id)
		}
	default:
	}
}

func (s *session) containerEvent(event events.Message) {
	id, attributes, at := event.Actor.ID, event.Actor.Attributes, time.Unix(0, event.TimeNano).UTC()
	if s.overtaken != nil {
		s.overtaken[id] = true
	}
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
		s.containers.Mark(id)
	}
}

// publishNow reports an exit or an OOM kill, even if the container has not been
// inspected yet: it may be gone before it can be.
func (s *session) publishNow(e *entry) {
	if e.Name != "" {
		s.publisher.PutNow(e.Container)
	}
}
