package cgroupfs

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestHandle(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{
		"memory/cgroup.procs": "", "cpuacct/cgroup.procs": "", "cpuacct/a/web/cpuacct.usage": "7\n", "memory/a/web/cgroup.procs": "9\n",
		"memory/a/web/memory.oom_control": "oom_kill 1\n", "memory/a/web/memory.max_usage_in_bytes": "4096\n",
		"memory/a/web/x/memory.oom_control": "oom_kill 0\n", "memory/a/web/x/y/memory.oom_control": "oom_kill 2\n",
	})
	fs, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	handle := fs.Find(func(cgroup string) bool { return filepath.Base(cgroup) == "web" })
	want := Usage{Known(7), Known(4096), Known(1), map[string]uint64{"/a/web/x/y": 2}, true}
	if got := handle.Read(); handle.Path() != "/a/web" || !reflect.DeepEqual(got, want) || fs.Handle("/absent") != nil {
		t.Errorf("%s has %+v, want %+v", handle.Path(), got, want)
	}

	if err := os.Rename(dir+"/memory/a/web", dir+"/memory/a/old"); err != nil {
		t.Fatal(err)
	}
	writeTree(t, dir, map[string]string{"memory/a/web/memory.oom_control": "oom_kill 5\n"})
	if got := handle.Read(); got.OOMKills.IsKnown() || fs.Handle("/a/web").ID() == handle.ID() {
		t.Errorf("it reads a later cgroup of its path: %+v", got)
	}
}

func TestHandleExists(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{"memory/cgroup.procs": "", "cpuacct/cgroup.procs": "", "memory/a/web/": "", "cpuacct/a/web/": ""})
	fs, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	handle := fs.Handle("/a/web")
	expect := func(want bool, when string) {
		t.Helper()
		if handle.Exists() != want {
			t.Errorf("%s: want %v", when, want)
		}
	}
	remove := func(name string) { // As with the kernel's, its inode is not used again.
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(t.TempDir(), "removed")); err != nil {
			t.Fatal(err)
		}
	}
	expect(true, "at first")
	remove("memory/a")
	expect(true, "left in one hierarchy")
	remove("cpuacct/a/web")
	expect(false, "removed")
	writeTree(t, dir, map[string]string{"cpuacct/a/web/": ""})
	expect(false, "made again")
	if err := os.Symlink("a", dir+"/memory/a"); err != nil {
		t.Fatal(err)
	}
	expect(true, "when the lookup fails")
}
