package cgroupfs

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// isNamedLeaf is true of the cgroups whose names begin with x.
func isNamedLeaf(cgroup string) bool { return strings.HasPrefix(path.Base(cgroup), "x") }

// newWatcher returns a watcher of an empty tree that does not run, so the test says when it takes events.
func newWatcher(t *testing.T, changed func(cgroup string, exists bool)) (*Watcher, *FS) {
	t.Helper()
	fs, err := Open(writeTree(t, t.TempDir(), map[string]string{"cgroup.controllers": ""}))
	if err != nil {
		t.Fatal(err)
	}
	w, err := fs.NewWatcher(isNamedLeaf, changed)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.tree.Close)
	return w, fs
}

func TestWatcherEqualsAFreshWalk(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		reported := map[string]bool{}
		w, fs := newWatcher(t, func(cgroup string, exists bool) {
			if reported[cgroup] == exists {
				rt.Errorf("%s is reported twice as %v", cgroup, exists)
			}
			reported[cgroup] = exists
		})
		defer w.tree.Close()
		removed := t.TempDir()
		for round := range rapid.IntRange(1, 10).Draw(rt, "rounds") {
			for i, change := range rapid.SliceOfN(rapid.StringMatching(`[-+>](/[abx]){1,3}`), 0, 4).Draw(rt, "changes") {
				dir := fs.Dir() + change[1:]
				serial := fmt.Sprint(round, "-", i)
				switch change[0] {
				case '+':
					writeTree(t, dir, map[string]string{"/": ""})
				case '>':
					_ = os.Rename(dir, dir+serial) // It may not exist.
				case '-': // As with the kernel's, its inode is not used again.
					_ = os.Rename(dir, path.Join(removed, serial))
				}
			}
			if rapid.Bool().Draw(rt, "by a scan") {
				w.Rescan()
			} else {
				w.takeEvents()
			}
			maps.DeleteFunc(reported, func(_ string, exists bool) bool { return !exists })
			got := slices.Sorted(maps.Keys(reported))
			if want := slices.Sorted(slices.Values(fs.Leaves(isNamedLeaf))); !slices.Equal(got, want) {
				rt.Fatalf("reported %v, want %v", got, want)
			}
		}
	})
}

func TestWatcherReportsALeafThatIsGoneBeforeItsEventIsTaken(t *testing.T) {
	var got []string
	w, fs := newWatcher(t, func(cgroup string, exists bool) { got = append(got, fmt.Sprint(cgroup, " ", exists)) })
	writeTree(t, fs.Dir(), map[string]string{"x/": "", "xfile": ""})
	if err := os.Remove(fs.Dir() + "/x"); err != nil {
		t.Fatal(err)
	}
	w.takeEvents()
	if want := []string{"/x true", "/x false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLeavesAreNotLookedInto(t *testing.T) {
	_, fs := newWatcher(t, func(string, bool) {})
	writeTree(t, fs.Dir(), map[string]string{"a/x1/x2/": "", "a/b/": "", "x3/": ""})
	if got := fs.Leaves(isNamedLeaf); !slices.Equal(got, []string{"/a/x1", "/x3"}) {
		t.Errorf("got %q", got)
	}
}

func TestWatcherAfterTheQueueOverflowed(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || queue > 1<<17 {
		t.Skipf("the queue takes %q events", text)
	}
	var got []string
	w, fs := newWatcher(t, func(cgroup string, _ bool) { got = append(got, cgroup) })
	names := [...]string{fs.Dir() + "/a", fs.Dir() + "/b"}
	writeTree(t, fs.Dir(), map[string]string{"a": ""})
	for i := range queue/2 + 1 { // Each gives an event for the old name, and one for the new.
		if err := os.Rename(names[i%2], names[(i+1)%2]); err != nil {
			t.Fatal(err)
		}
	}
	writeTree(t, fs.Dir(), map[string]string{"x/": ""})
	w.takeEvents()
	if !slices.Equal(got, []string{"/x"}) {
		t.Errorf("got %q", got)
	}
}
