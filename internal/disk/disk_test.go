package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
)

func walkAll(t *testing.T, of tree, stepLength time.Duration) (uint64, error) {
	t.Helper()
	top, err := kernelfile.WorkingDir.Stat(kernelfile.NameOf(of.dir))
	w := walk{tree: of, filesystem: &Filesystem{Major: unix.Major(top.Device), Minor: unix.Minor(top.Device)}}
	var buffers [maxDepth + 1]kernelfile.Buffer
	for done := err != nil; !done; {
		done, err = w.step(stepLength, &buffers)
	}
	return w.size, err
}

func TestMeasureEqualsDu(t *testing.T) {
	dir := t.TempDir()
	big := filepath.Join(dir, "a/b/big")
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(big), 0o755), os.WriteFile(big, make([]byte, 1<<20), 0o644),
		os.Link(big, filepath.Join(dir, "again")), os.Symlink("/usr", filepath.Join(dir, "elsewhere")),
		os.WriteFile(filepath.Join(dir, "sparse"), nil, 0o644), os.Truncate(filepath.Join(dir, "sparse"), 1<<30),
	); err != nil {
		t.Fatal(err)
	}
	for i := range 1000 { // More than one read of a directory returns.
		file := filepath.Join(dir, fmt.Sprint("many/", i%3, "/", i%2), fmt.Sprint("a file with a long name, number ", i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("x"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	du, err := exec.Command("du", "-sk", dir).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, stepLength := range []time.Duration{time.Hour, 0} {
		size, err := walkAll(t, tree{dir: dir}, stepLength)
		if want := strings.Fields(string(du))[0]; err != nil || strconv.FormatUint((size+1023)/1024, 10) != want {
			t.Errorf("in steps of %v, measured %d bytes (%v), and du %s KiB", stepLength, size, err, want)
		}
	}
}

func TestMeasureRefusesAnEndlessTree(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(dir+strings.Repeat("/d", maxDepth+1), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := walkAll(t, tree{dir: dir}, time.Hour); !errors.Is(err, errTooDeep) {
		t.Errorf("got %v", err)
	}
}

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
	table, err := parseMounts([]byte(`1 0 8:1 / / rw - ext4 /dev/sda1 rw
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
