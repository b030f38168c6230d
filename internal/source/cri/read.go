package cri

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/oci"
)

// verboseInfo is the JSON under the key "info" of a verbose status. CRI does not define it, but
// CRI-O and containerd agree on these fields.
type verboseInfo struct {
	// PID is stale after an exit, and absent for a sandbox without a process.
	PID         int
	RuntimeSpec oci.Spec
}

// ReadContainer reads a container's or a sandbox's status. It returns false while the record
// lags behind the cgroup.
func (s *connection) ReadContainer(ctx context.Context, key node.Key) bool {
	s.Lock()
	e := s.entries[key.ID]
	if e == nil {
		s.Unlock()
		return true
	}
	read := *e
	s.Unlock()

	info, err := s.readStatus(ctx, &read)
	var infoErr error
	if err == nil {
		infoErr = s.applyInfo(&read, info)
	}

	s.Lock()
	defer s.Unlock()
	isRecent := time.Since(e.cgroupAt) < adoptionTimeout
	switch {
	case s.entries[key.ID] != e:
		return true
	// A cgroup that went during the call may have had its record made since the answer.
	case status.Code(err) == codes.NotFound && (e.Name != "" || !isRecent || read.cgroupGone):
		s.Forget(key)
		return true
	case err != nil:
		return false
	case infoErr != nil && e.Name == "":
		s.ReportRecord(key.ID, infoErr)
	}
	read.ImageChanged = e.ImageChanged && read.State == node.Running
	e.Container, e.kind, e.imageID = read.Container, read.kind, read.imageID
	s.Put(e.Container)
	if e.State == node.Running && e.imageID != "" {
		s.Images.Mark(follow.Image{Name: e.Image})
	}
	lags := e.State == node.Created || e.State == node.Running && e.cgroupGone
	return !lags || !isRecent
}

func (s *connection) readStatus(ctx context.Context, e *entry) (info map[string]string, err error) {
	if e.kind != sandboxKind {
		reply, err := s.containers.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: e.ID, Verbose: true})
		if err == nil {
			e.setContainer(reply.GetStatus())
		}
		if e.kind == containerKind || status.Code(err) != codes.NotFound {
			return reply.GetInfo(), err
		}
	}
	reply, err := s.containers.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: e.ID, Verbose: true})
	if err == nil {
		e.setSandbox(reply.GetStatus())
	}
	return reply.GetInfo(), err
}

func (e *entry) setContainer(c *runtimeapi.ContainerStatus) {
	state := statusOf(c)
	e.kind, e.State, e.Exit, e.Restarts = containerKind, state.State, state.Exit, state.Attempt
	e.Image, e.imageID, e.CreatedAt = c.GetImage().GetImage(), c.GetImageId(), time.Unix(0, c.GetCreatedAt()).UTC()
	if asked, ok := AskedImage(c.GetImage().GetUserSpecifiedImage()); ok {
		e.Image = asked
	}
	e.Labels = follow.WithRestartCount(c.GetLabels(), state.Attempt)
	e.Name, e.Logs = e.crioName(c.GetMetadata().GetName()), LogsAt(c.GetLogPath())
	if c.GetStartedAt() > 0 {
		e.StartedAt = time.Unix(0, c.GetStartedAt()).UTC()
	}
}

func (e *entry) setSandbox(sandbox *runtimeapi.PodSandboxStatus) {
	e.kind, e.State, e.CreatedAt = sandboxKind, sandboxState(sandbox.GetState()), time.Unix(0, sandbox.GetCreatedAt()).UTC()
	e.Labels = follow.WithLabel(sandbox.GetLabels(), node.LabelContainerName, "POD")
	e.Restarts, e.Handler = int(sandbox.GetMetadata().GetAttempt()), sandbox.GetRuntimeHandler()
	e.Name = e.crioName("POD")
}

// crioName is the name that CRI-O has for a container, and that the kubelet serves.
func (e *entry) crioName(container string) string {
	pod, _ := e.KubernetesPod()
	return fmt.Sprintf("k8s_%s_%s_%s_%s_%d", container, pod.Name, pod.Namespace, pod.UID, e.Restarts)
}

func (s *connection) applyInfo(e *entry, encoded map[string]string) error {
	info, err := follow.Decode[verboseInfo]([]byte(encoded["info"]), false)
	settings := info.RuntimeSpec.Settings(s.Env)
	settings.Apply(&e.Container)
	if root := info.RuntimeSpec.Root.Path; path.IsAbs(root) && e.kind == containerKind {
		if e.Layer = root; path.Base(root) == "merged" {
			e.Layer = path.Join(root, "../diff")
		}
	}
	if e.PID = 0; e.State == node.Running || e.State == node.Created {
		e.PID = info.PID
	}
	if len(e.Cgroups) == 0 {
		e.Cgroups = []string{"crio-" + e.ID + ".scope", "crio-" + e.ID}
	}
	// CRI-O makes the cgroup of a sandbox without a process itself, and not as a scope.
	if plain, ok := strings.CutSuffix(e.Cgroups[0], ".scope"); ok && e.kind == sandboxKind && info.PID == 0 {
		e.Cgroups = slices.Insert(e.Cgroups, 0, plain)
	}
	return err
}

// sandboxState gives no exit to a sandbox that has ended, as CRI has none.
func sandboxState(state runtimeapi.PodSandboxState) node.State {
	if state == runtimeapi.PodSandboxState_SANDBOX_READY {
		return node.Running
	}
	return node.Unknown
}

// ReadImage works out, for each running container made from a name, whether the name has moved.
func (s *connection) ReadImage(ctx context.Context, name follow.Image) bool {
	reply, err := s.images.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name.Name}})
	if err != nil {
		return true // The container's next turn in a listing asks again.
	}
	id := strings.TrimPrefix(reply.GetImage().GetId(), "sha256:")
	s.Lock()
	defer s.Unlock()
	for _, e := range s.entries {
		if e.Image == name.Name && e.State == node.Running && e.imageID != "" {
			e.ImageChanged = id != "" && id != strings.TrimPrefix(e.imageID, "sha256:")
			s.Put(e.Container)
		}
	}
	return true
}
