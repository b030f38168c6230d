package cri

import (
	"context"
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

// recording has a real CRI-O's answers; see testdata/README.md.
const recording = "testdata/crio.json"

var recordFrom = flag.String("record", "", "the socket of a CRI-O whose answers replace "+recording)

// answers holds verbose statuses by id.
type answers struct {
	Sandboxes  map[string]*runtimeapi.PodSandboxStatusResponse
	Containers map[string]*runtimeapi.ContainerStatusResponse
}

func check(t sourcetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(t *testing.T) {
	conn, closeConn, err := Dial(t.Context(), follow.Socket{Runtime: node.CRIO, Address: *recordFrom})
	check(t, err)
	defer closeConn()
	s := &connection{containers: runtimeapi.NewRuntimeServiceClient(conn)}
	all, err := s.list(t.Context())
	check(t, err)
	a := answers{map[string]*runtimeapi.PodSandboxStatusResponse{}, map[string]*runtimeapi.ContainerStatusResponse{}}
	for id, l := range all {
		if l.kind == sandboxKind {
			a.Sandboxes[id], err = s.containers.PodSandboxStatus(t.Context(), &runtimeapi.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true})
		} else {
			a.Containers[id], err = s.containers.ContainerStatus(t.Context(), &runtimeapi.ContainerStatusRequest{ContainerId: id, Verbose: true})
		}
		check(t, err)
	}
	encoded, err := json.MarshalIndent(a, "", " ")
	check(t, err)
	check(t, os.WriteFile(recording, append(encoded, '\n'), 0o644))
}

// fake serves the recording, which a test may change.
type fake struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer
	t      sourcetest.T
	socket follow.Socket
	// cgroups is the root of the tree, and watcher is nil unless that is watched.
	cgroups string
	watcher *follow.Watcher

	mu sync.Mutex
	answers
	// clockError is by how much its wall clock is wrong.
	clockError time.Duration
	// tags has the image that each name points to.
	tags map[string]string
	// beforeSandboxStatus is called without the lock, if it is set before the source starts.
	beforeSandboxStatus func()
}

func newFake(t sourcetest.T) *fake {
	listener := sourcetest.ListenAt(t, sourcetest.ShortDir(t)+"/socket")
	f := &fake{t: t, cgroups: sourcetest.ShortDir(t), socket: follow.Socket{Runtime: node.CRIO, Address: listener.Addr().String()}}
	encoded, err := os.ReadFile(recording)
	check(t, err)
	check(t, json.Unmarshal(encoded, &f.answers))
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, f)
	runtimeapi.RegisterImageServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return f
}

func (f *fake) follow(t sourcetest.T) *sourcetest.Run {
	options := follow.Options{Env: node.EnvPrefixes{"REGION"}, Logger: slog.New(slog.DiscardHandler), Watcher: f.watcher}
	return sourcetest.Follow(t, node.CRIO, New(f.socket, options))
}

func (*fake) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{}, nil
}

func (f *fake) ImageStatus(_ context.Context, r *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var reply runtimeapi.ImageStatusResponse
	if id := f.tags[r.GetImage().GetImage()]; id != "" {
		reply.Image = &runtimeapi.Image{Id: id}
	}
	return &reply, nil
}

func (f *fake) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var reply runtimeapi.ListPodSandboxResponse
	for id, sandbox := range f.Sandboxes {
		reply.Items = append(reply.Items, &runtimeapi.PodSandbox{Id: id, State: sandbox.GetStatus().GetState(), CreatedAt: sandbox.GetStatus().GetCreatedAt()})
	}
	return &reply, nil
}

func (f *fake) ListContainers(context.Context, *runtimeapi.ListContainersRequest) (*runtimeapi.ListContainersResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var reply runtimeapi.ListContainersResponse
	for id, c := range f.Containers {
		reply.Containers = append(reply.Containers, &runtimeapi.Container{Id: id, State: c.GetStatus().GetState(), CreatedAt: c.GetStatus().GetCreatedAt()})
	}
	return &reply, nil
}

func (f *fake) PodSandboxStatus(_ context.Context, r *runtimeapi.PodSandboxStatusRequest) (*runtimeapi.PodSandboxStatusResponse, error) {
	if f.beforeSandboxStatus != nil {
		f.beforeSandboxStatus()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return answer(f.Sandboxes, r.GetPodSandboxId())
}

func (f *fake) ContainerStatus(_ context.Context, r *runtimeapi.ContainerStatusRequest) (*runtimeapi.ContainerStatusResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return answer(f.Containers, r.GetContainerId())
}

func answer[M proto.Message](all map[string]M, id string) (M, error) {
	reply, ok := all[id]
	if !ok {
		return reply, status.Error(codes.NotFound, id)
	}
	return proto.CloneOf(reply), nil
}
