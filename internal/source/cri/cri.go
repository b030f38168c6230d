// Package cri reads Kubernetes containers from any runtime that serves the Container Runtime
// Interface. See https://github.com/kubernetes/cri-api/blob/master/pkg/apis/runtime/v1/api.proto.
package cri

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/inventory"
)

// adoptionTimeout is how long after a container's creation CRI may still not know it.
const adoptionTimeout = time.Minute

// Status is what CRI says of a container. It can lag behind the runtime's events.
type Status struct {
	State inventory.State
	// Attempt is the kubelet's count of restarts.
	Attempt int
	// Exit is set if the state is Exited. A Kubernetes container runs only once.
	Exit *inventory.Exit
}

// Read returns a container's status. Without one, retry tells whether to ask again.
func Read(ctx context.Context, conn *grpc.ClientConn, id string, createdAt time.Time) (s *Status, retry bool) {
	reply, err := runtimeapi.NewRuntimeServiceClient(conn).ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id})
	switch status.Code(err) {
	case codes.OK:
		return statusOf(reply.GetStatus()), false
	case codes.Unimplemented: // CRI is turned off.
		return nil, false
	case codes.NotFound:
		return nil, time.Since(createdAt) < adoptionTimeout
	default: // It may still be loading its state.
		return nil, true
	}
}

func statusOf(c *runtimeapi.ContainerStatus) *Status {
	s := &Status{Attempt: int(c.GetMetadata().GetAttempt())}
	switch c.GetState() {
	case runtimeapi.ContainerState_CONTAINER_CREATED:
		s.State = inventory.Created
	case runtimeapi.ContainerState_CONTAINER_RUNNING:
		s.State = inventory.Running
	case runtimeapi.ContainerState_CONTAINER_EXITED:
		s.State = inventory.Exited
		s.Exit = &inventory.Exit{
			Code: int(c.GetExitCode()), At: time.Unix(0, c.GetFinishedAt()).UTC(),
			OOMKilled: c.GetReason() == "OOMKilled", Message: c.GetMessage(), NotStarted: c.GetStartedAt() == 0,
		}
		if !s.Exit.NotStarted {
			s.Exit.StartedAt = time.Unix(0, c.GetStartedAt()).UTC()
		}
	default:
	}
	return s
}
