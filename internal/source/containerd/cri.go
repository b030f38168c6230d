package containerd

import (
	"context"

	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
)

// readCRI asks CRI about a Kubernetes container. It returns false if it must be asked again.
func (s *connection) readCRI(ctx context.Context, e *entry, key node.Key) bool {
	s.Lock()
	createdAt := e.createdAt
	s.Unlock()
	status, retry := cri.Read(ctx, s.client.conn, key.ID, createdAt)
	if status == nil {
		return !retry
	}
	return s.update(key, e, func() bool { return e.setCRIStatus(status) })
}

// setCRIStatus returns false if the status may yet change with no event, as when a start fails.
func (l *taskState) setCRIStatus(status *cri.Status) bool {
	l.criAttempt = status.Attempt
	if status.State == node.Created && l.state == node.Unknown && !l.exitPending {
		l.state = node.Created
	}
	if status.Exit == nil {
		return l.state == node.Running
	}
	exit := *status.Exit
	exit.OOMKilled = exit.OOMKilled || l.ranOutOfMemory
	if l.exit != nil { // The event told of the same exit.
		exit.At, exit.OOMKilled = l.exit.At, exit.OOMKilled || l.exit.OOMKilled
	}
	l.exit, l.state, l.exitedPID, l.exitPending = &exit, node.Exited, l.pid, false
	return true
}
