package containerd

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/inventory"
)

// criAdoption is how long after its record was made CRI may still not know a container.
const criAdoption = time.Minute

// refreshCRI asks CRI about a Kubernetes container. It returns false if it must be asked again.
func (s *session) refreshCRI(ctx context.Context, e *entry, key inventory.Key) bool {
	reply, err := cri.NewRuntimeServiceClient(s.client.conn).ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: key.ID})
	return s.update(key, e, func() bool {
		switch status.Code(err) {
		case codes.OK:
			return e.setCRIStatus(reply.GetStatus())
		case codes.Unimplemented: // The plugin is off.
			return true
		case codes.NotFound:
			return time.Since(e.createdAt) > criAdoption
		default: // It may still be loading its state.
			return false
		}
	})
}

// setCRIStatus adds CRI's view, which lags behind the task's. It returns false if that
// view may yet change with no event to tell of it.
func (l *life) setCRIStatus(status *cri.ContainerStatus) bool {
	l.criAttempt = int(status.GetMetadata().GetAttempt())
	switch status.GetState() {
	case cri.ContainerState_CONTAINER_CREATED:
		if l.state == inventory.Unknown && !l.exitOwed {
			l.state = inventory.Created
		}
		// A start that fails sends no event.
		return l.state == inventory.Running
	case cri.ContainerState_CONTAINER_EXITED:
		// A Kubernetes container runs once, so any exit that is known is this one.
		if l.exit == nil {
			l.exit = &inventory.Exit{At: time.Unix(0, status.GetFinishedAt()).UTC(), OOMKilled: l.ranOutOfMemory}
		}
		l.exit.Code = int(status.GetExitCode())
		l.exit.OOMKilled = l.exit.OOMKilled || status.GetReason() == "OOMKilled"
		l.exit.Message = status.GetMessage()
		l.state, l.exitedPID, l.exitOwed = inventory.Exited, l.pid, false
		return true
	default:
		return l.state == inventory.Running
	}
}
