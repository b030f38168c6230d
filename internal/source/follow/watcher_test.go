package follow_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

// watchTree returns a watcher of an empty tree, and the tree's root. Only with events does it run.
func watchTree(t *testing.T, hasEvents bool) (*follow.Watcher, string) {
	t.Helper()
	root := t.TempDir()
	check(t, os.WriteFile(root+"/cgroup.controllers", []byte("memory"), 0o644))
	cgroups, err := cgroupfs.Open(root)
	check(t, err)
	w, err := follow.NewWatcher(cgroups)
	check(t, err)
	var running sync.WaitGroup
	if hasEvents {
		running.Go(func() { w.Run(t.Context()) })
	}
	t.Cleanup(func() {
		running.Wait()
		w.Run(t.Context()) // It closes the watcher.
	})
	return w, root
}

func TestWatcherReportsCgroupsThatComeAndGo(t *testing.T) {
	for name, hasEvents := range map[string]bool{"by events": true, "by a scan": false} {
		t.Run(name, func(t *testing.T) {
			w, root := watchTree(t, hasEvents)
			var last atomic.Pointer[string]
			w.Subscribe(func(c follow.Cgroup, exists bool) { last.Store(new(fmt.Sprint(c.Path, " ", c.Prefix, " ", exists))) })
			expect := func(want string) {
				t.Helper()
				if !hasEvents {
					w.Rescan()
				}
				sourcetest.Eventually(t, func() error {
					if got := last.Load(); got == nil || *got != want {
						return fmt.Errorf("the last report is not %q", want)
					}
					return nil
				})
			}
			cgroup := "/machine.slice/libpod-" + strings.Repeat("a", 64) + ".scope"
			check(t, os.MkdirAll(root+cgroup, 0o755))
			expect(cgroup + " libpod true")
			check(t, os.Remove(root+cgroup))
			expect(cgroup + " libpod false")
		})
	}
}

func TestWatcherReportsOnlyTheFilesThatAreAskedFor(t *testing.T) {
	w, _ := watchTree(t, true)
	dir := t.TempDir()
	watch := func(name string) (changed *atomic.Bool, stop func()) {
		file, err := os.Open(dir)
		check(t, err)
		changed = new(atomic.Bool)
		return changed, w.WatchFile(file, name, func() { changed.Store(true) })
	}
	web, _ := watch("web")
	db, _ := watch("db")
	old, stopOld := watch("old")
	stopOld()
	// Events come in order, so that of web is the last.
	for _, name := range []string{"old", "other", "web"} {
		check(t, os.WriteFile(dir+"/"+name, nil, 0o644))
	}
	sourcetest.Eventually(t, func() error {
		if !web.Load() {
			return fmt.Errorf("no change in %s was reported", dir)
		}
		return nil
	})
	if db.Load() || old.Load() {
		t.Errorf("reported a file that did not change: %v; one that is no longer watched: %v", db.Load(), old.Load())
	}
}
