// Package cri follows the pods of any runtime that serves the Container Runtime Interface, which
// is how CRI-O is asked. containerd's source takes only a container's status from here.
// See https://github.com/kubernetes/cri-api/blob/master/pkg/apis/runtime/v1/api.proto.
package cri

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/distribution/reference"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
)

// adoptionTimeout is how long after a container's creation CRI may still not know it, and how long its
// record may lag behind its cgroup. No event tells when it has caught up, so it is asked until then.
const adoptionTimeout = time.Minute

// Status is what CRI says of a container. It can lag behind the runtime's events.
type Status struct {
	State node.State
	// Attempt is the kubelet's count of restarts.
	Attempt int
	// Exit is set if the state is Exited. A Kubernetes container runs only once.
	Exit *node.Exit
}

// Read returns a container's status. Without one, retry tells whether to ask again. createdAt is
// on the monotonic clock.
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
	s := &Status{State: containerState(c.GetState()), Attempt: int(c.GetMetadata().GetAttempt())}
	if s.State == node.Exited {
		s.Exit = &node.Exit{
			Code:       int(c.GetExitCode()),
			At:         time.Unix(0, c.GetFinishedAt()).UTC(),
			OOMKilled:  c.GetReason() == "OOMKilled",
			Message:    c.GetMessage(),
			NotStarted: c.GetStartedAt() <= 0,
		}
		if !s.Exit.NotStarted {
			s.Exit.StartedAt = time.Unix(0, c.GetStartedAt()).UTC()
		}
	}
	return s
}

func containerState(state runtimeapi.ContainerState) node.State {
	switch state {
	case runtimeapi.ContainerState_CONTAINER_CREATED:
		return node.Created
	case runtimeapi.ContainerState_CONTAINER_RUNNING:
		return node.Running
	case runtimeapi.ContainerState_CONTAINER_EXITED:
		return node.Exited
	default:
		return node.Unknown
	}
}

// AskedImage returns the full name of the image in a pod's spec, unless that is absent or an id.
func AskedImage(asked string) (string, bool) {
	name, err := reference.ParseDockerRef(asked)
	if err != nil || strings.HasPrefix(asked, "sha256:") {
		return "", false
	}
	return name.String(), true
}

// LogsAt takes the path of an attempt's log. The kubelet keeps those of all of a container's
// attempts, and no others, in one directory.
func LogsAt(file string) node.Logs {
	if !path.IsAbs(file) {
		return node.Logs{}
	}
	return node.Logs{Dir: path.Dir(file)}
}
