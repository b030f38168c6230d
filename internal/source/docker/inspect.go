package docker

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

const (
	// startWindow is how long a new container is expected to be started.
	startWindow = time.Minute
	// inspectTimeout is long because an inspect waits for the container's lock, and goes
	// on waiting in the daemon when we give up: quick retries would pile up there.
	inspectTimeout = 2 * time.Minute
)

// ReadContainer inspects a container. It returns false if it must be inspected again.
func (s *connection) ReadContainer(ctx context.Context, key node.Key) bool {
	id := key.ID
	s.Lock()
	e := s.entries[id]
	if e == nil {
		s.Unlock()
		return true
	}
	changes, lastExit, first, layer, began := e.changes, e.Exit, !e.inspected, e.Layer, time.Now()
	s.Unlock()

	if first {
		hangs := time.AfterFunc(follow.CallTimeout, func() {
			s.Lock()
			defer s.Unlock()
			s.failedToInspect(e, context.DeadlineExceeded)
		})
		defer hangs.Stop()
	}
	c, err := follow.Get[details](ctx, s.api, inspectTimeout, "/containers/"+id+"/json", nil)
	var past pastExit
	if c.State != nil && (lastExit == nil || parseTime(c.State.FinishedAt).After(lastExit.At)) {
		past = s.pastExitOf(id, c.State)
	}
	if c.State != nil && layer == "" {
		layer = s.layerOf(ctx, id, &c)
	}
	if c.State != nil && !s.mayOwn(c.State.Pid) {
		c.State.Pid = 0
	}
	var process presence
	if c.State != nil && c.State.Pid != 0 {
		process = s.presenceOf(c.State.Pid, id)
	}

	s.Lock()
	defer s.Unlock()
	switch {
	case s.entries[id] != e, ctx.Err() != nil:
		return true
	case follow.HasStatus(err, http.StatusNotFound):
		return s.missing(e)
	case c.Config == nil || c.State == nil:
		s.failedToInspect(e, cmp.Or(err, follow.ErrRecord))
		return errors.Is(err, follow.ErrRecord) // Asking again would not change it.
	case err != nil && first:
		s.ReportRecord(id, err)
	}
	e.describe(&c, s)
	e.Layer = layer
	isSettled := true
	if e.changes == changes { // Else the answer is older than the last event.
		e.setState(c.State, past, time.Now())
		isSettled = e.checkProcess(process, time.Now())
		e.setHealth(c.State.Health, c.Config.Healthcheck.Retries)
		e.hasState, e.inspectedAt = true, began
	}
	s.compareImage(e)
	s.publish(e)
	// No event tells of a start that fails, so one that is due is watched for.
	startIsDue := e.State == node.Restarting || e.State == node.Created && time.Since(e.CreatedAt) < startWindow
	// Nor does any tell of a further failed health check.
	return isSettled && !startIsDue && (e.Health != node.Unhealthy || e.State != node.Running)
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

// failedToInspect publishes what the listing or an event says, which is better than no name.
func (s *connection) failedToInspect(e *entry, err error) {
	if s.entries[e.ID] == e && !e.inspectFailed {
		e.inspectFailed = true
		s.ReportRecord(e.ID, err)
		s.publish(e)
	}
}

// mayOwn tells whether a process can be the daemon's container. A user could name any.
func (s *connection) mayOwn(pid int) bool {
	uid := s.User.UID
	if uid == 0 || int(uid) == os.Geteuid() {
		return true
	}
	_, ok := host.NewProcReader(s.Paths.Procfs).CgroupBelow(pid, uid.Slice())
	return ok
}
