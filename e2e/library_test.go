package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestOwnLabelMode builds the manual's example as a module outside the repository.
func TestOwnLabelMode(t *testing.T) {
	dir := filepath.Join(lab.SharedDir(), "my_exporter")
	if !lab.Inside() {
		buildManualsExample(t, dir)
	}
	lab.Run(t, lab.Node{Pods: 1}, func(t *testing.T) {
		lab.StartDocker(t)
		lab.DockerRun(t, "shop", []string{"--label=team=sales"})
		address := lab.FreeAddress(t)
		binary := filepath.Join(dir, "my_exporter")
		exporter := lab.StartExporterCmd(t, address, exec.Command(binary, "--label-mode=team", "--web.listen-address="+address))
		exporter.Await(t, "container_threads", lab.Labels{"name": "shop", "team": "sales"}, lab.Is(1))
		metrics := exporter.Scrape(t)
		if len(metrics.Select("container_memory_usage_bytes", lab.Labels{"pod": "app-0-node01"})) != 3 {
			t.Errorf("want a pod's cgroup, sandbox and container; got\n%s", metrics.Select("container_memory_usage_bytes", nil))
		}
		if status := lab.Command(t, binary, "status"); !strings.Contains(status, "shop") {
			t.Errorf("status prints\n%s", status)
		}
	})
}

func buildManualsExample(t *testing.T, dir string) {
	manual, err := os.ReadFile(lab.Repo("docs/label-modes.md"))
	noError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(package main.*?)```.*?```sh\n(.*?)```").FindSubmatch(manual)
	if blocks == nil || strings.Count(string(blocks[1]), "\n") >= 30 {
		t.Fatal("the manual has no program of under 30 lines, with the commands that build it")
	}
	noError(t, os.MkdirAll(dir, 0o755))
	noError(t, os.WriteFile(filepath.Join(dir, "main.go"), blocks[1], 0o644))
	build := exec.Command("sh", "-ec", strings.ReplaceAll(string(blocks[2]), "/path/to/container_exporter", lab.Repo()))
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
}
