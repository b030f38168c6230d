package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/containerd/cgroups/v3"

	"container_exporter/e2e/lab"
)

// TestChangesBetweenScrapes never waits for a value: the very next scrape must have it.
func TestChangesBetweenScrapes(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		const limit, watches = "container_spec_memory_limit_bytes", "container_exporter_inotify_watches"
		exporter := lab.StartExporter(t)
		setLimit := func(t *testing.T, dir string, mib int) {
			t.Helper()
			noError(t, os.WriteFile(filepath.Join(dir, memoryLimitFile()), []byte(strconv.Itoa(mib<<20)), 0))
		}
		// The first scrape adds a directory's watch, and the third relies on it.
		settle := func(t *testing.T) lab.Metrics {
			t.Helper()
			exporter.Scrape(t)
			exporter.Scrape(t)
			return exporter.Scrape(t)
		}
		changed, remade := plainCgroup(t, "changed"), plainCgroup(t, "remade")
		plainCgroup(t, "parent")
		setLimit(t, changed, 8)
		setLimit(t, remade, 8)
		before := settle(t)
		before.Expect(t, watches, nil, lab.AtLeast(before.Value(t, "container_exporter_cgroups", nil)))

		changeAll := func(t *testing.T, mib int) {
			t.Helper()
			setLimit(t, changed, mib)
			plainCgroup(t, "parent/child")
			noError(t, errors.Join(os.Remove(remade), os.Mkdir(remade, 0o755)))

			m := exporter.Scrape(t)
			m.Expect(t, limit, lab.Labels{"id": "/changed"}, lab.Is(float64(mib<<20)))
			m.Expect(t, "container_last_seen", lab.Labels{"id": "/parent/child"}, lab.Present())
			m.Expect(t, limit, lab.Labels{"id": "/remade"}, lab.Is(0))
			m.Expect(t, "container_scrape_error", nil, lab.Is(0))
		}
		t.Run("a limit, a child and a remade cgroup", func(t *testing.T) { changeAll(t, 16) })
		noError(t, exporter.Scrape(t).CheckAbsent("container_last_seen", lab.Labels{"id": "/parent/child"}))

		t.Run("the same after the queue of events is full", func(t *testing.T) {
			setLimit(t, remade, 8)
			first, second := plainCgroup(t, "first"), plainCgroup(t, "second")
			settle(t).Expect(t, limit, lab.Labels{"id": "/remade"}, lab.Is(8<<20))
			for range inotifyLimit(t, "max_queued_events")/4 + 1 { // Each write makes two events or more.
				setLimit(t, first, 8)
				setLimit(t, second, 8)
			}
			changeAll(t, 24)
		})

		t.Run("through a mount in another cgroup namespace", func(t *testing.T) {
			settle(t)
			mount := "mount -t cgroup -o memory none"
			if cgroups.Mode() == cgroups.Unified {
				mount = "mount -t cgroup2 none"
			}
			lab.Command(t, "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec unshare --cgroup --mount sh -c "$1"`, changed, mount+" /mnt && mkdir /mnt/inner")
			defer func() { noError(t, os.Remove(changed+"/inner")) }()
			exporter.Scrape(t).Expect(t, "container_last_seen", lab.Labels{"id": "/changed/inner"}, lab.Present())
		})

		if cgroups.Mode() == cgroups.Unified {
			t.Run("a controller that the parent turns on and off", func(t *testing.T) {
				child, control := lab.Labels{"id": "/plain/child"}, filepath.Join(plainCgroup(t, "plain"), "cgroup.subtree_control")
				plainCgroup(t, "plain/child")
				noError(t, settle(t).CheckAbsent(limit, child))
				noError(t, os.WriteFile(control, []byte("+memory"), 0))
				exporter.Scrape(t).Expect(t, limit, child, lab.Is(0))
				settle(t)
				noError(t, os.WriteFile(control, []byte("-memory"), 0))
				noError(t, exporter.Scrape(t).CheckAbsent(limit, child))
			})
		}
	})
}

func inotifyLimit(t *testing.T, name string) int {
	t.Helper()
	text, err := os.ReadFile("/proc/sys/fs/inotify/" + name)
	noError(t, err)
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	noError(t, err)
	return n
}
