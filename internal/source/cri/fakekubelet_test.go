package cri

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// These methods of the fake are what a kubelet has CRI-O do.

const appTag = "example.test/app:1"

func (f *fake) now() time.Time { return time.Now().Add(f.clockError) }

func idOf(n int) string { return fmt.Sprintf("%064x", n) }

// watchCgroups gives events to the sources that start later.
func (f *fake) watchCgroups() {
	check(f.t, os.WriteFile(f.cgroups+"/cgroup.controllers", []byte("memory"), 0o644))
	cgroups, err := cgroupfs.Open(f.cgroups)
	check(f.t, err)
	f.watcher, err = follow.NewWatcher(cgroups)
	check(f.t, err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.watcher.Run(ctx) })
	f.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// cgroupDir is right below the root. A folder above it would be the test's user's, and a source
// ignores a cgroup that a user can have made.
func (f *fake) cgroupDir(id string) string { return f.cgroups + "/kubepods.slice:crio:" + id }

func (f *fake) do(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) change(id string, change func(*runtimeapi.ContainerStatus)) {
	f.do(func() { change(f.Containers[id].GetStatus()) })
}

// create makes the cgroup before the record, as CRI-O does.
func (f *fake) create(id string) {
	f.makeCgroup(id)
	f.addRecord(id)
}

func (f *fake) makeCgroup(id string) { check(f.t, os.Mkdir(f.cgroupDir(id), 0o755)) }

func (f *fake) addRecord(id string) {
	f.do(func() {
		f.Containers[id] = &runtimeapi.ContainerStatusResponse{
			Info: map[string]string{"info": `{"pid": 7}`},
			Status: &runtimeapi.ContainerStatus{
				Id: id, State: runtimeapi.ContainerState_CONTAINER_CREATED, CreatedAt: f.now().UnixNano(),
				Metadata: &runtimeapi.ContainerMetadata{Name: "app"}, Image: &runtimeapi.ImageSpec{Image: appTag}, ImageId: "v1",
				Labels: map[string]string{node.LabelPodNamespace: "shop", node.LabelPodName: "web", node.LabelPodUID: "u"},
			},
		}
	})
}

func (f *fake) start(id string) {
	f.change(id, func(c *runtimeapi.ContainerStatus) {
		c.State, c.StartedAt = runtimeapi.ContainerState_CONTAINER_RUNNING, f.now().UnixNano()
	})
}

func (f *fake) removeCgroup(id string) { check(f.t, os.Remove(f.cgroupDir(id))) }

func (f *fake) exit(id string, code int32) time.Time {
	at := f.now()
	f.change(id, func(c *runtimeapi.ContainerStatus) {
		c.State, c.ExitCode, c.FinishedAt = runtimeapi.ContainerState_CONTAINER_EXITED, code, at.UnixNano()
	})
	return at
}
