package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestEveryUseOfDescriptorsAtOnce lets the held files take all that they may, and then adds containers
// to sample and to watch, and idle clients.
func TestEveryUseOfDescriptorsAtOnce(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const limit, emptyCgroups, containers, idleClients = 1024, 400, 90, 300
		lab.StartContainerd(t)
		lab.Ctr{}.Import(t)
		makeEmptyCgroups(t, emptyCgroups)
		address := lab.FreeAddress(t)
		exporter := lab.StartExporterCmd(t, address, exec.Command("prlimit", fmt.Sprint("--nofile=", limit),
			lab.Binary(t), "--web.listen-address="+address, "--collector.peaks", "--peaks.interval=100ms"))
		const held = "container_exporter_held_files"
		mostHeld := exporter.Scrape(t).Value(t, held, nil)

		lab.Command(t, "sh", "-c", fmt.Sprintf("seq %d | xargs -P 3 -I N ctr run --detach --null-io %s appN", containers, lab.Image))
		for range idleClients {
			client, err := net.Dial("tcp", address)
			noError(t, err)
			defer client.Close()
		}

		metrics := exporter.Until(t, func(m lab.Metrics) error {
			if strings.Contains(exporter.Log(), "too many open files") {
				t.Fatal("it ran out of files")
			}
			if sampled := len(m.Select("container_cpu_peak_cores", nil)); sampled != containers {
				return fmt.Errorf("%d containers of %d have a peak", sampled, containers)
			}
			return nil
		})
		metrics.Expect(t, "container_scrape_error", nil, lab.Is(0))
		metrics.Expect(t, held, nil, lab.Is(mostHeld)) // It would have been halved had a file failed to open.
	})
}

func TestTooLowALimitOnFilesIsRefused(t *testing.T) {
	_, err := lab.TryWithin(lab.Patience, "prlimit", "--nofile=24", lab.Binary(t), "--web.listen-address="+lab.FreeAddress(t))
	if !strings.Contains(stderrOf(err), "the limit on open files is 24") {
		t.Errorf("got %v, want the cause", err)
	}
}

// makeEmptyCgroups makes them in the hierarchy of memory.
func makeEmptyCgroups(t *testing.T, count int) {
	t.Helper()
	root := "/sys/fs/cgroup/memory"
	if _, err := os.Stat(root); err != nil {
		root = "/sys/fs/cgroup"
	}
	for i := range count {
		noError(t, os.Mkdir(filepath.Join(root, fmt.Sprint("empty", i)), 0o755))
	}
}
