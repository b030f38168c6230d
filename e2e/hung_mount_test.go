package e2e

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"container_exporter/e2e/lab"
)

// hangingRoot is an empty file system whose server can stop answering.
type hangingRoot struct {
	fs.Inode
	hang    sync.RWMutex
	waiting atomic.Int32
}

func (h *hangingRoot) wait() {
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	h.hang.RLock()
	defer h.hang.RUnlock()
}

func (h *hangingRoot) Getattr(context.Context, fs.FileHandle, *fuse.AttrOut) syscall.Errno {
	h.wait()
	return fs.OK
}

func (h *hangingRoot) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	h.wait()
	*out = fuse.StatfsOut{Blocks: 100, Bfree: 100, Bavail: 100, Bsize: 4096, Frsize: 4096}
	return fs.OK
}

func TestHungMount(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		if _, err := os.Stat("/dev/fuse"); err != nil {
			lab.Unavailable(t, "needs FUSE: "+err.Error())
		}
		const size = "container_volume_size_bytes"
		root, dir := &hangingRoot{}, t.TempDir()
		if _, err := fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, AllowOther: true}}); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { lab.Command(t, "umount", "--lazy", dir) })
		lab.StartContainerd(t)
		lab.Ctr{}.Import(t)
		r := plainContainerd()
		for _, name := range []string{"a", "b", "c"} {
			r.start(t, name, append(r.bind(dir, "/remote"), r.tmpfs("/local", "1m")...), "sleep 600")
		}
		remote, local := lab.Labels{"name": "containerd-a", "mountpoint": "/remote"}, lab.Labels{"name": "containerd-a", "mountpoint": "/local"}
		early := lab.StartExporter(t)
		early.Await(t, size, remote, lab.Is(100*4096))

		root.hang.Lock()
		answerAgain := sync.OnceFunc(root.hang.Unlock)
		defer answerAgain()
		exporters := []*lab.Exporter{early, lab.StartExporter(t)}
		for _, exporter := range exporters {
			exporter.Await(t, "container_exporter_errors_total", lab.Labels{"cause": "hung_mount"}, lab.AtLeast(20))
			// A file system that answers late is left out of a scrape too.
			metrics := exporter.Await(t, size, local, lab.Is(1<<20))
			noError(t, metrics.CheckAbsent(size, remote))
			metrics.Expect(t, "container_scrape_error", nil, lab.Is(1))
			expectLogLines(t, exporter, 1, "cause=hung_mount")
		}
		if waiting := int(root.waiting.Load()); waiting != len(exporters) {
			t.Errorf("%d calls are stuck, want one of each exporter", waiting)
		}

		answerAgain()
		for _, exporter := range exporters {
			exporter.Await(t, size, remote, lab.Is(100*4096))
			exporter.Await(t, "container_scrape_error", nil, lab.Is(0))
		}
	})
}
