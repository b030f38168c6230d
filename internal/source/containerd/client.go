package containerd

import (
	"context"
	"errors"
	"io"
	"time"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	namespacesapi "github.com/containerd/containerd/api/services/namespaces/v1"
	tasksapi "github.com/containerd/containerd/api/services/tasks/v1"
	versionapi "github.com/containerd/containerd/api/services/version/v1"
	"github.com/containerd/containerd/api/types/task"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/follow"
)

// taskListTimeout is shorter than the 2 s that containerd waits for each shim that hangs, and
// after which it lists that shim's task as if there were none.
const taskListTimeout = 1500 * time.Millisecond

// client makes the calls of one connection.
type client struct{ conn *grpc.ClientConn }

func isNotFound(err error) bool { return status.Code(err) == codes.NotFound }

func unlessNotFound(err error) error {
	if isNotFound(err) {
		return nil
	}
	return err
}

func inNamespace(ctx context.Context, namespace string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "containerd-namespace", namespace)
}

func (c *client) ping(ctx context.Context) error {
	_, err := versionapi.NewVersionClient(c.conn).Version(ctx, &emptypb.Empty{})
	return err
}

func (c *client) namespaces(ctx context.Context) ([]string, error) {
	reply, err := namespacesapi.NewNamespacesClient(c.conn).List(ctx, &namespacesapi.ListNamespacesRequest{})
	var names []string
	for _, namespace := range reply.GetNamespaces() {
		names = append(names, namespace.GetName())
	}
	return names, err
}

// records calls each with every encoded container record of a namespace. A record is valid only during the call.
func (c *client) records(ctx context.Context, namespace string, each func(encoded []byte) error) error {
	ctx, cancel := context.WithTimeout(inNamespace(ctx, namespace), follow.ListTimeout)
	defer cancel()
	stream, err := containersapi.NewContainersClient(c.conn).ListStream(ctx, &containersapi.ListContainersRequest{}, keepEncoded())
	var message recordMessage
	for err == nil {
		err = stream.RecvMsg(&message)
		if err == nil {
			err = each(message.record())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cri.WrapTimeout(err)
}

func (c *client) record(ctx context.Context, key node.Key) (encoded []byte, err error) {
	var reply recordMessage
	err = c.conn.Invoke(inNamespace(ctx, key.Namespace), "/containerd.services.containers.v1.Containers/Get",
		&containersapi.GetContainerRequest{ID: key.ID}, &reply, keepEncoded())
	return reply.record(), err
}

// tasks returns a namespace's tasks by their container's id.
func (c *client) tasks(ctx context.Context, namespace string, timeout time.Duration) (map[string]*task.Process, error) {
	ctx, cancel := context.WithTimeout(inNamespace(ctx, namespace), timeout)
	defer cancel()
	reply, err := tasksapi.NewTasksClient(c.conn).List(ctx, &tasksapi.ListTasksRequest{})
	if err != nil {
		return nil, err
	}
	tasks := make(map[string]*task.Process, len(reply.GetTasks()))
	for _, process := range reply.GetTasks() {
		tasks[process.GetID()] = process
	}
	return tasks, nil
}

// task returns a container's task, or nil if it has none.
func (c *client) task(ctx context.Context, key node.Key) (*task.Process, error) {
	reply, err := tasksapi.NewTasksClient(c.conn).Get(inNamespace(ctx, key.Namespace), &tasksapi.GetRequest{ContainerID: key.ID})
	return reply.GetProcess(), unlessNotFound(err)
}
