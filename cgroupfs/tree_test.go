package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// writeTree makes files, and directories for the names that end in a slash.
func writeTree(tb testing.TB, dir string, files map[string]string) string {
	tb.Helper()
	for name, content := range files {
		path := dir + "/" + name
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			tb.Fatal(err)
		}
		if strings.HasSuffix(name, "/") {
			continue
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

func openTree(tb testing.TB, dir string, maxOpenFiles int) *Tree {
	tb.Helper()
	fs, err := Open(dir)
	if err != nil {
		tb.Fatal(err)
	}
	tree := fs.NewTree(maxOpenFiles)
	tb.Cleanup(tree.Close)
	return tree
}

const everything = ^Parts(0)

// readAll walks the tree and reads each cgroup.
func readAll(tb testing.TB, tree *Tree) map[string]*Stats {
	tb.Helper()
	cgroups, err := tree.Walk()
	all := map[string]*Stats{}
	for _, c := range cgroups {
		all[c.Path()] = new(Stats)
		err = errors.Join(err, tree.NewReader().Read(c, everything, all[c.Path()]))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return all
}

func TestOpen(t *testing.T) {
	for name, test := range map[string]struct {
		files   map[string]string
		layout  Layout
		missing []Controller
	}{
		"v2":                {map[string]string{"cgroup.controllers": "cpu io memory pids", "cpu.pressure": ""}, V2, nil},
		"v2 without memory": {map[string]string{"cgroup.controllers": "cpu io pids", "a/cpu.pressure": ""}, V2, []Controller{Memory}},
		"pressure that cannot be read": {
			map[string]string{"cgroup.controllers": "cpu io memory pids", "cpu.pressure/": ""}, V2, []Controller{Pressure},
		},
		"v1, mounted together": {
			map[string]string{"cpu,cpuacct/cgroup.procs": "", "blkio/cgroup.procs": "", "memory/": ""}, V1, []Controller{Memory, PIDs, Pressure},
		},
		"hybrid with memory on v2": {
			map[string]string{"cpu/cgroup.procs": "", "cpuacct/cgroup.procs": "", "unified/cgroup.controllers": "memory", "unified/cpu.pressure": ""},
			Hybrid, []Controller{IO, PIDs},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs, err := Open(writeTree(t, t.TempDir(), test.files))
			if err != nil {
				t.Fatal(err)
			}
			if fs.Layout() != test.layout || !slices.Equal(fs.MissingControllers(), test.missing) {
				t.Errorf("got %s without %v", fs.Layout(), fs.MissingControllers())
			}
		})
	}
}

func TestOpenNamesThePathAndTheRemedy(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "--path.cgroupfs") {
			t.Errorf("got %v", err)
		}
	}
}

func TestCgroupInOnlySomeHierarchies(t *testing.T) {
	all := readAll(t, openTree(t, writeTree(t, t.TempDir(), map[string]string{
		"cpuacct/cgroup.procs": "", "cpuacct/a/cpuacct.usage": "5\n",
		"memory/cgroup.procs": "", "memory/a/memory.usage_in_bytes": "6\n", "memory/b/memory.usage_in_bytes": "7\n",
	}), 10))
	a, b := all["/a"], all["/b"]
	if a.CPU.Usage != Known(5) || a.Memory.Usage != Known(6) || b.CPU.Usage.IsKnown() || b.Memory.Usage != Known(7) {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestBlockIOOfOtherKernels(t *testing.T) {
	for _, name := range []string{"blkio.throttle.io_service_bytes", "blkio.bfq.io_service_bytes_recursive"} {
		dir := writeTree(t, t.TempDir(), map[string]string{"blkio/cgroup.procs": "", "blkio/" + name: "8:0 Read 5\n"})
		if io := readAll(t, openTree(t, dir, 0))["/"].IO; len(io) != 1 || io[0].Bytes[Read] != Known(5) {
			t.Errorf("with %s: got %v", name, io)
		}
	}
}

func TestHeldFilesAreBoundedAndFresh(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{
		"cgroup.controllers": "memory", "a/memory.current": "1\n", "b/memory.current": "2\n", "c/memory.current": "3\n",
	})
	tree := openTree(t, dir, 2)
	readAll(t, tree)
	writeTree(t, dir, map[string]string{"a/memory.current": "10\n", "c/memory.current": "30\n"})
	if all := readAll(t, tree); all["/a"].Memory.Usage != Known(10) || all["/c"].Memory.Usage != Known(30) || tree.HeldFiles() != 2 {
		t.Errorf("got %v and %v with %d files held", all["/a"].Memory.Usage, all["/c"].Memory.Usage, tree.HeldFiles())
	}

	// Renaming keeps the old inode in use, as the kernel does for a cgroup with open files.
	if err := os.Rename(filepath.Join(dir, "a"), filepath.Join(t.TempDir(), "old")); err != nil {
		t.Fatal(err)
	}
	writeTree(t, dir, map[string]string{"a/memory.current": "0\n"})
	if got := readAll(t, tree)["/a"].Memory.Usage; got != Known(0) {
		t.Errorf("a recreated cgroup reads %v", got)
	}
	if tree.Close(); tree.HeldFiles() != 0 {
		t.Errorf("%d files are held after Close", tree.HeldFiles())
	}
}

func TestHeldFilesAreClosedWhenDescriptorsRunOut(t *testing.T) {
	files := map[string]string{"cgroup.controllers": "memory"}
	for i := range 100 {
		files[fmt.Sprintf("%d/memory.current", i)] = "1\n"
	}
	tree := openTree(t, writeTree(t, t.TempDir(), files), 100)
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 50, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) //nolint:errcheck // It restores the earlier limit.
	for path, s := range readAll(t, tree) {
		if path != "/" && s.Memory.Usage != Known(1) {
			t.Errorf("%s was not read", path)
		}
	}
}

func TestCgroupThatVanishesAfterTheWalk(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": "memory", "a/": ""})
	tree := openTree(t, dir, 0)
	cgroups, _ := tree.Walk()
	if err := os.Remove(filepath.Join(dir, "a")); err != nil {
		t.Fatal(err)
	}
	if err := tree.NewReader().Read(cgroups[1], everything, new(Stats)); !errors.Is(err, ErrGone) {
		t.Errorf("got %v, want ErrGone", err)
	}
}

func TestLimits(t *testing.T) {
	t.Run("depth", func(t *testing.T) {
		dir := writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": "", strings.Repeat("d/", MaxDepth+1): "", "z/": ""})
		if cgroups, err := openTree(t, dir, 0).Walk(); !errors.Is(err, ErrLimit) || len(cgroups) != MaxDepth+2 {
			t.Errorf("got %d cgroups and %v", len(cgroups), err)
		}
	})
	t.Run("cgroups", func(t *testing.T) {
		dir := writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": "", "known/": ""})
		tree := openTree(t, dir, 0)
		readAll(t, tree)
		tree.size = maxCgroups - 1
		writeTree(t, dir, map[string]string{"a/": "", "b/": ""})
		if cgroups, err := tree.Walk(); !errors.Is(err, ErrLimit) || len(cgroups) != 3 || cgroups[2].Path() != "/known" {
			t.Errorf("got %d cgroups and %v", len(cgroups), err)
		}
	})
	t.Run("size of a file", func(t *testing.T) {
		tree := openTree(t, writeTree(t, t.TempDir(), map[string]string{
			"cgroup.controllers": "memory", "memory.stat": strings.Repeat("anon 1\n", 1<<20), "memory.peak": "3\n",
		}), 0)
		cgroups, _ := tree.Walk()
		var s Stats
		if err := tree.NewReader().Read(cgroups[0], everything, &s); !errors.Is(err, ErrLimit) || s.Memory.Anon.IsKnown() || s.Memory.Peak != Known(3) {
			t.Errorf("got %+v and %v", s.Memory, err)
		}
	})
}

// BenchmarkScan walks and reads this machine's own tree.
func BenchmarkScan(b *testing.B) {
	if _, err := Open("/sys/fs/cgroup"); err != nil {
		b.Skip(err)
	}
	for name, held := range map[string]int{"opened each time": 0, "held open": 8192} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			tree := openTree(b, "/sys/fs/cgroup", held)
			reader := tree.NewReader()
			var s Stats
			for b.Loop() {
				cgroups, _ := tree.Walk()
				for _, c := range cgroups {
					_ = reader.Read(c, everything&^Processes, &s)
				}
			}
		})
	}
}
