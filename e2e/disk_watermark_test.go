package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

func TestWatermarkNamesWhatNoContainerHas(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		// One disk has both folders, since Docker 29 keeps layers in containerd's.
		mountNew(t, "/run/disk", "64M", "rw", "mkfs.ext4", "-q", "-m0")
		for _, runtime := range []string{"docker", "containerd"} {
			lab.Command(t, "mkdir", "/run/disk/"+runtime)
			lab.Command(t, "mount", "--bind", "/run/disk/"+runtime, "/var/lib/"+runtime)
		}
		lab.StartDocker(t)
		lab.DockerRun(t, "innocent", []string{"--network=none"}, "sh", "-c", "head -c 1048576 /dev/zero >/tmp/own; echo written; sleep 600")
		awaitWritten(t, "docker", "logs", "innocent")
		lab.Docker(t, "volume", "create", "orphan")
		lab.Command(t, "fallocate", "--length=46M", "/var/lib/docker/volumes/orphan/_data/dump")
		exporter := lab.StartExporter(t)
		expectMessageHas := func(exporter *lab.Exporter, want string) {
			t.Helper()
			lab.Eventually(t, func() error {
				if status, _ := lab.Try(lab.Binary(t), "status", exporter.Address); !strings.Contains(status, want) {
					return fmt.Errorf("status lacks %q:\n%s", want, status)
				}
				return nil
			})
		}
		expectMessageHas(exporter, `the largest user is docker's unused volumes, with 46 MiB; "docker volume rm orphan" frees the largest`)

		lab.Command(t, "mv", "/var/lib/docker/volumes/orphan/_data/dump", "/var/lib/docker/dump")
		expectMessageHas(lab.StartExporter(t), "the largest user is all else on it, with 46 MiB")

		lab.Command(t, "rm", "/var/lib/docker/dump")
		lab.Docker(t, "run", "--name=ended", "--network=none", lab.Image, "dd", "if=/dev/zero", "of=/tmp/dump", "bs=1M", "count=46")
		expectMessageHas(lab.StartExporter(t), `the largest user is the writable layer of ended, with 46 MiB; "docker rm ended" frees that`)
	})
}

func TestMountTableOfOverFourMiB(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		lab.StartContainerd(t)
		lab.Ctr{}.Run(t, "web", nil)
		dir := t.TempDir()
		noError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
		defer syscall.Unmount(dir, syscall.MNT_DETACH) //nolint:errcheck // The node is thrown away.
		made := func(name string) string {
			noError(t, os.MkdirAll(dir+"/"+name, 0o755))
			return dir + "/" + name
		}
		var layers []string
		for length := 0; length < 3400; length += len(layers[0]) {
			layers = append(layers, made(fmt.Sprintf("%03d", len(layers))))
		}
		for i := range 1300 {
			options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", strings.Join(layers, ":"), made(fmt.Sprint("u", i)), made(fmt.Sprint("w", i)))
			noError(t, syscall.Mount("overlay", made(fmt.Sprint("m", i)), "overlay", 0, options))
		}
		if table, err := os.ReadFile("/proc/1/mountinfo"); len(table) <= 4<<20 {
			t.Fatalf("the table has %d bytes: %v", len(table), err)
		}
		metrics := lab.StartExporter(t).Await(t, layerUsage, lab.Labels{"name": "web"}, lab.Present())
		if len(metrics.Select(layerUsage, lab.Labels{"id": "/"})) == 0 {
			t.Error("the root has no file system")
		}
		metrics.Expect(t, "container_scrape_error", nil, lab.Is(0))
	})
}
