package containerd

import (
	"context"

	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
)

// readCRI asks CRI about a Kubernetes container. It returns false if it must be asked again.
func (s *connection) readCRI(ctx context.Context, e *entry, key node.Key) bool {
	s.Lock()
	since := e.since
	s.Unlock()
	status, retry := cri.Read(ctx, s.client.conn, key.ID, since)
	if status == nil {
		return !retry
	}
	return s.update(e, func() bool { return e.setCRIStatus(status) })
}

// setCRIStatus returns false if the status may yet change with no event, as when a start fails.
func (e *entry) setCRIStatus(status *cri.Status) bool {
	e.criAttempt = status.Attempt
	r := e.LastRun() // It runs only once.
	if status.State == node.Created && r == nil {
		e.setState(node.Created)
	}
	if status.Exit == nil {
		return e.State == node.Running
	}
	if r == nil {
		r = e.beginRun(0)
	}
	e.claimOOM(r)
	exit := *status.Exit
	exit.OOMKilled = exit.OOMKilled || !r.OOMAt.IsZero()
	if r.Exit != nil { // The event told of the same exit.
		exit.At = r.Exit.At
		exit.OOMKilled = exit.OOMKilled || r.Exit.OOMKilled
	}
	r.Exit = &exit
	e.setState(node.Exited)
	return true
}
