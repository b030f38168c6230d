package docker

import (
	"context"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

const (
	// startWindow is how long a new container is expected to be started.
	startWindow = time.Minute
	// inspectTimeout is long because an inspect waits for the container's lock, and goes
	// on waiting in the daemon when we give up: quick retries would pile up there.
	inspectTimeout = 2 * time.Minute
)

// ReadContainer inspects a container. It returns false if it must be inspected again.
func (s *connection) ReadContainer(ctx context.Context, key inventory.Key) bool {
	id := key.ID
	s.Lock()
	e := s.entries[id]
	if e == nil {
		s.Unlock()
		return true
	}
	changes, lastExit, began := e.changes, e.Exit, time.Now()
	s.Unlock()

	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	reply, err := s.client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	var past pastExit
	if state := reply.Container.State; state != nil && (lastExit == nil || parseTime(state.FinishedAt).After(lastExit.At)) {
		past = s.pastExitOf(id, state)
	}

	s.Lock()
	defer s.Unlock()
	switch {
	case s.entries[id] != e:
		return true
	case errdefs.IsNotFound(err):
		return s.missing(e)
	case err != nil || reply.Container.Config == nil || reply.Container.State == nil:
		s.Logger.Debug("Cannot inspect a container", "id", id, "err", err)
		return false
	}
	first := !e.inspected
	e.describe(&reply.Container, s.Env, s.systemd)
	if e.changes == changes { // Else the answer is older than the last event.
		e.setState(reply.Container.State, past, time.Now())
		e.setHealth(reply.Container.State.Health, reply.Container.Config.Healthcheck)
		e.hasState, e.inspectedAt = true, began
	}
	s.publish(e)
	if first {
		s.Images.Mark(follow.Image{Name: e.Image})
	}
	// No event tells of a start that fails, so one that is due is watched for.
	startIsDue := e.State == inventory.Restarting || e.State == inventory.Created && time.Since(e.CreatedAt) < startWindow
	// Nor does any tell of a further failed health check.
	return !startIsDue && (e.Health != inventory.Unhealthy || e.State != inventory.Running)
}

// missing drops a container that Docker no longer has, once its events have had time to come.
func (s *connection) missing(e *entry) (dropped bool) {
	if e.missingSince.IsZero() {
		e.missingSince = time.Now()
	}
	if e.Name != "" && time.Since(e.missingSince) < follow.LateEvents {
		return false
	}
	s.drop(e.ID)
	return true
}

// markImages has every name in use looked up again: not all events say which one moved.
func (s *connection) markImages() {
	marked := map[string]bool{}
	for _, e := range s.entries {
		if e.inspected && !marked[e.Image] {
			marked[e.Image] = true
			s.Images.Mark(follow.Image{Name: e.Image})
		}
	}
}

// ReadImage works out, for each container made from a name, whether the name has
// moved. It returns false if that must be tried again.
func (s *connection) ReadImage(ctx context.Context, name follow.Image) bool {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	image, err := s.client.ImageInspect(ctx, name.Name)
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsInvalidArgument(err) && !errdefs.IsPermissionDenied(err) {
		return false
	}
	s.Lock()
	defer s.Unlock()
	for _, e := range s.entries {
		if e.inspected && e.Image == name.Name {
			e.ImageChanged = err == nil && image.ID != e.imageID
			s.publish(e)
		}
	}
	return true
}
