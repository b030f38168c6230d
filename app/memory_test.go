package app

import (
	"math"
	"os"
	"testing"
	"testing/fstest"

	"container_exporter/cgroupfs"
)

func TestGoLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"v2, limited by a parent": {map[string]string{
			"cgroup.controllers": "memory", "a/cgroup.procs": "77\n", "a/memory.max": "30\n",
			"pod/memory.max": "300\n", "pod/app/memory.max": "max\n", "pod/app/cgroup.procs": "0\n7\n",
		}, 200},
		"v1": {map[string]string{
			"memory/cgroup.procs": "", "memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/cgroup.procs": "", "cpu/other/cgroup.procs": "7\n",
			"memory/unit/memory.limit_in_bytes": "600\n", "memory/unit/cgroup.procs": "7\n",
		}, 400},
		"v1, no limit": {map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/cgroup.procs": "7\n"}, math.MaxInt64},
		"not found":    {map[string]string{"cgroup.controllers": "memory", "a/cgroup.procs": "1\n", "a/memory.max": "30\n"}, 0},
	} {
		tree, root := fstest.MapFS{}, t.TempDir()
		for path, content := range c.files {
			tree[path] = &fstest.MapFile{Data: []byte(content)}
		}
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		cgroups, err := cgroupfs.Open(root)
		if err != nil {
			t.Fatal(err)
		}
		var got int64
		if own, found := cgroups.MemoryCgroupOf(7); found {
			got = goLimit(cgroups, own)
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
