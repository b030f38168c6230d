package containerd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/containerd/api/events"
	eventsapi "github.com/containerd/containerd/api/services/events/v1"
	"github.com/containerd/containerd/api/types"
	"google.golang.org/protobuf/proto"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

const (
	topicContainerCreate = "/containers/create"
	topicContainerUpdate = "/containers/update"
	topicContainerDelete = "/containers/delete"
	topicTaskCreate      = "/tasks/create"
	topicTaskStart       = "/tasks/start"
	topicTaskPaused      = "/tasks/paused"
	topicTaskResumed     = "/tasks/resumed"
	topicTaskOOM         = "/tasks/oom"
	topicTaskExit        = "/tasks/exit"
	topicTaskDelete      = "/tasks/delete"
	topicImageCreate     = "/images/create"
	topicImageUpdate     = "/images/update"
	topicImageDelete     = "/images/delete"
)

func topicFilters() []string {
	filters := []string{
		topicContainerCreate, topicContainerUpdate, topicContainerDelete,
		topicTaskCreate, topicTaskStart, topicTaskPaused, topicTaskResumed, topicTaskOOM, topicTaskExit, topicTaskDelete,
		topicImageCreate, topicImageUpdate, topicImageDelete,
	}
	for i, topic := range filters {
		filters[i] = fmt.Sprintf("topic==%q", topic)
	}
	return filters
}

func (s *connection) ignores(namespace string) bool {
	return len(s.Namespaces) > 0 && !slices.Contains(s.Namespaces, namespace)
}

func (s *connection) Subscribe(ctx context.Context) (receive func() error, err error) {
	stream, err := eventsapi.NewEventsClient(s.client.conn).Subscribe(ctx, &eventsapi.SubscribeRequest{Filters: topicFilters()})
	return func() error { return s.receive(stream) }, err
}

func (s *connection) receive(stream eventsapi.Events_SubscribeClient) error {
	for {
		envelope, err := stream.Recv()
		if err != nil {
			return err
		}
		if s.ignores(envelope.GetNamespace()) {
			continue
		}
		if err := s.handle(envelope); err != nil {
			s.Logger.Debug("Ignoring a malformed event of containerd", "topic", envelope.GetTopic(), "err", err)
		}
	}
}

func (s *connection) handle(envelope *types.Envelope) error {
	payload, at := envelope.GetEvent().GetValue(), envelope.GetTimestamp().AsTime()
	// Every one of these events begins with the id or name of its subject.
	const fieldSubject = 1
	key := keyOf(envelope.GetNamespace(), string(field(payload, fieldSubject)))

	s.Lock()
	defer s.Unlock()
	switch envelope.GetTopic() {
	case topicImageCreate, topicImageUpdate, topicImageDelete:
		s.Images.Mark(follow.Image{Namespace: key.Namespace, Name: key.ID})
	case topicContainerCreate:
		return decoded(payload, func(event *events.ContainerCreate) { s.created(key, event.GetImage(), at) })
	case topicContainerUpdate:
		s.markStale(s.touch(key), partRecord)
	case topicContainerDelete:
		s.deleted(key)
	case topicTaskCreate:
		return decoded(payload, func(event *events.TaskCreate) {
			s.taskEvent(key, func(e *entry) { e.beginRun(event.GetPid(), at); e.taskCreated(event.GetPid()) })
		})
	case topicTaskStart:
		return decoded(payload, func(event *events.TaskStart) {
			s.taskEvent(key, func(e *entry) {
				e.beginRun(event.GetPid(), at)
				e.startedPID, e.startedAt = event.GetPid(), at
				e.taskStarted(event.GetPid())
			})
		})
	case topicTaskPaused, topicTaskResumed:
		s.markStale(s.touch(key), partTask)
	case topicTaskOOM:
		e := s.touch(key)
		e.outOfMemory(at)
		s.publishNow(e)
	case topicTaskExit:
		return decoded(payload, func(event *events.TaskExit) { s.exited(key, event) })
	case topicTaskDelete:
		return decoded(payload, func(event *events.TaskDelete) {
			s.exited(key, &events.TaskExit{ID: event.GetID(), Pid: event.GetPid(), ExitStatus: event.GetExitStatus(), ExitedAt: event.GetExitedAt()})
		})
	}
	return nil
}

// decoded calls use with the event in payload.
func decoded[E any, P interface {
	*E
	proto.Message
}](payload []byte, use func(P)) error {
	event := P(new(E))
	err := proto.Unmarshal(payload, event)
	if err == nil {
		use(event)
	}
	return err
}

// touch returns the entry that an event is about, which it makes if need be.
func (s *connection) touch(key node.Key) *entry {
	_, known := s.entries[key]
	e := s.entry(key)
	if listing := s.NoteEvent(key); listing || !known {
		s.markStale(e, partRecord|partTask|partCRI)
	}
	return e
}

func (s *connection) created(key node.Key, image string, at time.Time) {
	s.drop(key) // An id may be used again.
	e := s.touch(key)
	e.announced, e.image, e.createdAt = true, image, at
}

func (s *connection) deleted(key node.Key) {
	e := s.touch(key)
	if !e.exitPending {
		s.drop(key)
		return
	}
	// A task's events come from its shim, and containerd's own may arrive first.
	e.deleted = true
	s.markStale(e, partRecord)
}

func (s *connection) taskEvent(key node.Key, apply func(*entry)) {
	e := s.touch(key)
	apply(e)
	e.taskEvents++
	s.markStale(e, partTask|partCRI)
	if e.exit != nil {
		s.publishNow(e)
	} else {
		s.publish(e)
	}
	if e.deleted && !e.exitPending {
		s.drop(key)
	}
}

func (s *connection) exited(key node.Key, event *events.TaskExit) {
	if process := event.GetID(); process != "" && process != key.ID {
		return // It is an exec that ended.
	}
	s.taskEvent(key, func(e *entry) {
		// An exit that is older than the record is that of an earlier container with this id.
		if at := event.GetExitedAt().AsTime(); !e.described || !at.Before(e.createdAt) {
			e.taskExited(event.GetPid(), event.GetExitStatus(), at)
		}
	})
}

// publishNow reports an exit or an OOM kill, even if the record has not been read yet:
// it may be gone before it can be.
func (s *connection) publishNow(e *entry) {
	if e.described || e.announced {
		s.PutNow(e.container())
	}
}
