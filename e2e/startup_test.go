package e2e

import (
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestNodeWithoutRuntime(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		t.Run("serves cgroups and says so once", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			expectLogLines(t, exporter, 1, "No container runtime found")
			for range 3 {
				metrics := exporter.Scrape(t)
				metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/init.scope", "name": ""}, lab.AtLeast(1))
				metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/"}, lab.AtLeast(1))
				metrics.Expect(t, "container_scrape_error", nil, lab.Is(0))
			}
			exporter.Stop(t)
			if said := strings.Count(strings.ToLower(exporter.Log()), "no container runtime"); said != 1 {
				t.Errorf("the log says %d times that there is no runtime", said)
			}
		})

		t.Run("stops on SIGTERM", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			exporter.Scrape(t) // It leaves an idle connection open.
			exporter.Stop(t)
			if _, err := exporter.TryScrape(); err == nil {
				t.Error("it still answers")
			}
			if strings.Contains(exporter.Log(), "level=ERROR") {
				t.Error("a clean stop logged an error")
			}
		})

		t.Run("exits without a cgroup tree", func(t *testing.T) {
			missing := t.TempDir() + "/absent"
			expectRefusal(t, missing, lab.Binary(t), "--path.cgroupfs="+missing)
			expectRefusal(t, "/sys/fs/cgroup", "unshare", "--mount", "sh", "-c", `umount -R /sys/fs/cgroup && exec "$0"`, lab.Binary(t))
		})
	})
}

// expectRefusal runs a command that must fail, naming the path and the flag that mends it.
func expectRefusal(t *testing.T, path, program string, args ...string) {
	t.Helper()
	process := lab.Start(t, program, args...)
	if process.Wait(t) <= 0 {
		t.Error("it did not exit with an error")
	}
	for _, want := range []string{path, "--path.cgroupfs"} {
		if !strings.Contains(process.Log(), want) {
			t.Errorf("the message does not name %s", want)
		}
	}
}
