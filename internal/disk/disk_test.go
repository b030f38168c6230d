package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/moby/sys/mountinfo"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

func TestStuckCallsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := Filesystem{stuck: new(atomic.Bool)}
		server, calls := make(chan struct{}), make(chan struct{}, 4)
		call := func() (int, error) { calls <- struct{}{}; <-server; return 7, nil }
		for range 3 {
			if _, err := withTimeout(&f, call); !errors.Is(err, errHung) {
				t.Errorf("got %v", err)
			}
		}
		close(server)
		synctest.Wait()
		if n, err := withTimeout(&f, call); n != 7 || err != nil || len(calls) != 2 {
			t.Errorf("got %d and %v after %d calls", n, err, len(calls))
		}
	})
}

func TestPathToAnotherFileSystemIsRefused(t *testing.T) {
	f := Filesystem{Major: 4095, Minor: 1, fsType: "ext4"}
	if _, err := f.statFirst([]string{t.TempDir()}); !errors.Is(err, errWrongFilesystem) {
		t.Errorf("got %v", err)
	}
}

func TestMountTable(t *testing.T) {
	var table mounts
	table, err := mountinfo.GetMountsFromReader(strings.NewReader(`1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 0:30 / /data rw - btrfs /dev/sdb rw
3 1 0:31 / /data rw - tmpfs tmpfs rw
4 1 7:0 / /snap/core ro - squashfs /dev/loop0 ro
5 1 0:32 / /share rw - nfs4 files:/home rw
6 1 0:33 / /merged rw - overlay overlay rw,lowerdir=/l,upperdir=/my\040layers/1,workdir=/w
7 1 0:34 / /docker/ID/merged rw - overlay overlay rw,lowerdir=l/A,upperdir=ID/diff,workdir=ID/work
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	m := Monitor{paths: host.Paths{Sysfs: t.TempDir()}}
	for path, want := range map[string]struct {
		device string
		isReal bool
	}{
		"/database": {"/dev/sda1", true}, "/data/x": {"0:31", false}, "/snap/core": {"/dev/loop0", false}, "/share/": {"files:/home", true},
	} {
		if mount := table.containing(path); m.deviceOf(mount) != want.device || isReal(mount) != want.isReal {
			t.Errorf("%s is on %+v", path, mount)
		}
	}
	for root, want := range map[string]string{"/merged": "/my layers/1", "/docker/ID/merged": "/docker/ID/diff"} {
		if dir, ok := table.upperDir(table.at(root)); !ok || dir != want {
			t.Errorf("the upper directory of %s is %q", root, dir)
		}
	}
}

func TestMountTablesOfAnySizeAreRead(t *testing.T) {
	table := "1 0 0:20 / / rw - overlay overlay rw,lowerdir=/live,upperdir=/cow\n"
	overlay := "2 1 0:33 / /merged/%d rw - overlay overlay rw,lowerdir=" + strings.Repeat("/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/123456/fs:", 45) + ",upperdir=/upper\n"
	var overlays strings.Builder
	for i := range 1300 {
		fmt.Fprintf(&overlays, overlay, i)
	}
	table += overlays.String() + "3 1 0:4 net:[1] /run/netns/a rw - nsfs nsfs rw\n4 1 8:1 / /data rw - ext4 /dev/sda1 rw\n"
	m := Monitor{paths: host.Paths{Procfs: t.TempDir()}}
	if err := errors.Join(os.Mkdir(filepath.Dir(m.mountinfoOf(1)), 0o755), os.WriteFile(m.mountinfoOf(1), []byte(table), 0o644)); err != nil || len(table) < 4<<20 {
		t.Fatalf("the table has %d bytes: %v", len(table), err)
	}
	ofHost, errOfHost := readHostMounts(m.mountinfoOf(1))
	ofContainer, err := m.mountsOf(1, []node.Volume{{Destination: "/data/"}})
	for _, kept := range []mounts{ofHost, ofContainer} {
		if len(kept) != 2 || kept.at("/") == nil || kept.at("/data") == nil {
			t.Errorf("kept %d mounts (%v), want / and /data", len(kept), errors.Join(errOfHost, err))
		}
	}
}
