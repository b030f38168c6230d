package cgroupfs

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// watchedTree watches ordinary directories, as if they were the kernel's.
func watchedTree(tb testing.TB, dir string, maxWatches int) *Tree {
	tb.Helper()
	tree := openTree(tb, dir, 100)
	tree.watches.most = maxWatches
	return tree
}

func TestWalkEqualsAFreshOne(t *testing.T) {
	limitFile := map[string]string{"memory": "memory.limit_in_bytes", "pids": "pids.max"}
	rapid.Check(t, func(rt *rapid.T) {
		dir, removed := writeTree(t, t.TempDir(), map[string]string{"memory/cgroup.procs": "", "pids/cgroup.procs": ""}), t.TempDir()
		maxWatches := rapid.SampledFrom([]int{0, 3, 1000}).Draw(rt, "most watches")
		tree := watchedTree(t, dir, maxWatches)
		defer tree.Close()
		for walk := range rapid.IntRange(1, 10).Draw(rt, "walks") {
			for i, change := range rapid.SliceOfN(rapid.StringMatching(`[-+=>](memory|pids)(/[ab]){1,3}`), 0, 3).Draw(rt, "changes") {
				name, serial := change[1:], fmt.Sprint(walk+1, "0", i)
				hierarchy, _, _ := strings.Cut(name, "/")
				switch change[0] {
				case '+':
					for ; name != hierarchy; name = filepath.Dir(name) { // A cgroup has its files from the start.
						if _, err := os.Stat(filepath.Join(dir, name, limitFile[hierarchy])); err != nil {
							writeTree(t, dir, map[string]string{name + "/" + limitFile[hierarchy]: serial})
						}
					}
				case '=':
					_ = os.WriteFile(filepath.Join(dir, name, limitFile[hierarchy]), []byte(serial), 0o644) // It may not exist.
				case '>':
					_ = os.Rename(filepath.Join(dir, name), filepath.Join(dir, filepath.Dir(name), "A"+serial))
				case '-': // As with the kernel's, its inode is not used again.
					_ = os.Rename(filepath.Join(dir, name), filepath.Join(removed, serial))
				}
			}
			if walk > 0 {
				tree.root.each(tree.closeFiles) // Unlike the kernel's, a removed file can still be read.
			}
			fresh := tree.fs.newTree(0, 0)
			got, want := readAll(t, tree), readAll(t, fresh)
			fresh.Close()
			if !reflect.DeepEqual(got, want) || tree.size != len(want) || tree.Watches() > min(maxWatches, 2*len(want)) {
				rt.Fatalf("the walk has %v and %d watches, a fresh one %v", got, tree.Watches(), want)
			}
		}
	})
}

// settledTree has the cgroup /a, whose limit is 1 and was read while it was watched.
func settledTree(t *testing.T) (tree *Tree, dir string) {
	dir = writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": "memory", "a/memory.max": "1\n", "a/memory.current": "1\n", "b/memory.max": "1\n"})
	tree = watchedTree(t, dir, 10)
	readAll(t, tree)
	readAll(t, tree)
	return tree, dir
}

// writeUnseen changes a file through a link in a directory that has no watch.
func writeUnseen(t *testing.T, file, content string) {
	t.Helper()
	elsewhere := t.TempDir()
	if err := os.Link(file, filepath.Join(elsewhere, "link")); err != nil {
		t.Fatal(err)
	}
	writeTree(t, elsewhere, map[string]string{"link": content})
}

func TestOnlyLimitsAreRemembered(t *testing.T) {
	tree, dir := settledTree(t)
	writeUnseen(t, dir+"/a/memory.max", "2\n")
	writeUnseen(t, dir+"/a/memory.current", "2\n")
	if m := readAll(t, tree)["/a"].Memory; m.Limit != Known(1) || m.Usage != Known(2) || tree.HeldFiles() != 1 {
		t.Errorf("got the limit %v and the usage %v, with %d files held", m.Limit, m.Usage, tree.HeldFiles())
	}
}

func TestControllerThatAParentHandsDown(t *testing.T) {
	tree, dir := settledTree(t)
	writeUnseen(t, dir+"/a/memory.max", "2\n")
	writeTree(t, dir, map[string]string{"cgroup.subtree_control": "+memory"})
	if got := readAll(t, tree)["/a"].Memory.Limit; got != Known(2) {
		t.Errorf("got %v", got)
	}
}

func TestChangesAfterTheQueueOverflowed(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || queue > 1<<17 {
		t.Skipf("the queue takes %q events", text)
	}
	tree, dir := settledTree(t)
	for range queue/2 + 1 { // Each gives an event for its write, and one for its close.
		writeTree(t, dir, map[string]string{"b/memory.max": "3\n"})
	}
	writeTree(t, dir, map[string]string{"a/memory.max": "2\n", "a/child/": ""})
	if all := readAll(t, tree); all["/a"].Memory.Limit != Known(2) || all["/a/child"] == nil {
		t.Errorf("got %v", all)
	}
}

func TestACopyOfTheTreeIsNotWatched(t *testing.T) {
	tree := openTree(t, writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": ""}), 0)
	if readAll(t, tree); tree.Watches() != 0 {
		t.Errorf("%d watches", tree.Watches())
	}
}
