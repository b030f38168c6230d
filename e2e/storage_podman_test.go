package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"container_exporter/e2e/lab"
)

const podmanStore = "/var/lib/containers/storage"

// The MiB that the test writes. Within a kind they differ, so that none can pass for another.
const (
	podmanUsedImage, podmanUnusedImage     = 8, 16
	podmanStage, podmanWorkingContainer    = 12, 6
	podmanOrphan                           = 24
	podmanWritable, podmanReadOnly         = 2, 3
	podmanCreatedOnly                      = 7
	podmanRunningLayer, podmanStoppedLayer = 4, 9
	podmanStoppedLog                       = 2
)

// Each subtest adds to the store, and has its own exporter: that lists a store at most once a minute.
func TestPodmanStorage(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest, Needs: []string{"podman", "busybox"}}, func(t *testing.T) {
		emptyPodman(t)
		t.Cleanup(func() { emptyPodman(t) })
		lab.Command(t, "podman", "load", "--quiet", "--input", lab.ImageArchive(t))
		base := du(t, podmanStore+"/overlay/*/diff") / (1 << 20)
		noError(t, podmanBuild(t, "--tag=used", buildStage(podmanUsedImage)))
		noError(t, podmanBuild(t, "--tag=unused", buildStage(podmanStage)+buildStage(podmanUnusedImage)))
		createPodmanVolume(t, "orphan", podmanOrphan)

		t.Run("with no container and no socket", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			expectStorageNearDu(t, exporter, "podman", podmanStore)
			expectStorage(t, exporter, "podman", "images", false, base+podmanUsedImage+podmanUnusedImage)
			expectStorage(t, exporter, "podman", "build_cache", false, podmanStage)
			expectStorage(t, exporter, "podman", "volumes", false, podmanOrphan)
		})

		if podmanBuild(t, "--force-rm=false", "FROM "+lab.Image+"\nRUN "+fillFile("/file", podmanWorkingContainer)+"; false\n") == nil {
			t.Fatal("the build was to fail, and leave its container")
		}
		createPodmanVolume(t, "writable", podmanWritable)
		createPodmanVolume(t, "read-only", podmanReadOnly)
		run := []string{"podman", "run", "--network=none", "--log-driver=k8s-file"}
		asRoot.run(t, slices.Concat(run, []string{
			"--name=running", "--detach", "--volume=writable:/data", "used", "sh", "-c", fillFile("/new", podmanRunningLayer) + "; echo written; exec sleep 86400",
		})...)
		asRoot.run(t, slices.Concat(run, []string{
			"--name=stopped", "--volume=read-only:/data:ro", "used", "sh", "-c",
			fmt.Sprintf("%s; head -c %d /dev/zero | tr '\\0' x", fillFile("/new", podmanStoppedLayer), podmanStoppedLog<<20),
		})...)
		awaitWritten(t, "podman", "logs", "running")
		const usedVolumes = podmanWritable + podmanReadOnly
		expectContainers := func(t *testing.T, exporter *lab.Exporter) {
			t.Helper()
			expectStorageNearDu(t, exporter, "podman", podmanStore)
			expectStorage(t, exporter, "podman", "images", true, base+podmanUsedImage)
			expectStorage(t, exporter, "podman", "images", false, podmanUnusedImage)
			expectStorage(t, exporter, "podman", "build_cache", false, podmanStage+podmanWorkingContainer)
			expectStorage(t, exporter, "podman", "layers", true, podmanRunningLayer)
			expectStorage(t, exporter, "podman", "layers", false, podmanStoppedLayer)
			expectStorage(t, exporter, "podman", "logs", false, podmanStoppedLog)
		}

		t.Run("with containers", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			expectContainers(t, exporter)
			expectStorage(t, exporter, "podman", "volumes", true, usedVolumes)
			expectStorage(t, exporter, "podman", "volumes", false, podmanOrphan)
		})

		createPodmanVolume(t, "created-only", podmanCreatedOnly)
		lab.Command(t, "podman", "create", "--network=none", "--name=created", "--volume=created-only:/data:ro", "used")

		t.Run("no volume is unused while a container's are unknown", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			expectContainers(t, exporter)
			expectStorage(t, exporter, "podman", "volumes", true, usedVolumes+podmanCreatedOnly+podmanOrphan)
		})
		t.Run("the socket tells them", func(t *testing.T) {
			service := lab.Start(t, "podman", "system", "service", "--time=0")
			service.AwaitReady(t, func() error {
				_, err := asRoot.try("podman", "--remote", "version")
				return err
			})
			exporter := lab.StartExporter(t)
			expectContainers(t, exporter)
			expectStorage(t, exporter, "podman", "volumes", true, usedVolumes+podmanCreatedOnly)
			expectStorage(t, exporter, "podman", "volumes", false, podmanOrphan)
		})
		t.Run("pruning frees what is unused", func(t *testing.T) {
			expectFreed(t, "image prune --all", podmanUnusedImage+podmanStage)
			expectFreed(t, "volume prune", podmanOrphan)
			expectFreed(t, "container prune", podmanStoppedLayer+podmanStoppedLog)
		})
	})
}

// emptyPodman empties the node's store, which the guest's tests share. "system reset" would also remove the host's networks.
func emptyPodman(t *testing.T) {
	t.Helper()
	lab.Command(t, "sh", "-ec", `podman rm --all --force --time=0; podman rmi --all --force; podman volume rm --all
		rm -f /run/podman/podman.sock`)
	if left := lab.Command(t, "podman", "images", "--all", "--quiet"); left != "" {
		t.Fatalf("these images are left: %s", left)
	}
}

func expectFreed(t *testing.T, prune string, mebibytes float64) {
	t.Helper()
	before := du(t, "--one-file-system "+podmanStore)
	lab.Command(t, "sh", "-c", "podman "+prune+" --force")
	after := du(t, "--one-file-system "+podmanStore)
	if freed := (before - after) / (1 << 20); freed < mebibytes || freed > mebibytes+1 {
		t.Errorf("podman %s freed %.1f MiB, want %v", prune, freed, mebibytes)
	}
}

func fillFile(file string, mebibytes int) string {
	return fmt.Sprintf("head -c %d /dev/urandom >%s", mebibytes<<20, file)
}

func buildStage(mebibytes int) string {
	return "FROM " + lab.Image + "\nRUN " + fillFile("/file", mebibytes) + "\n"
}

func podmanBuild(t *testing.T, flag, containerfile string) error {
	t.Helper()
	dir := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(dir, "Containerfile"), []byte(containerfile), 0o644))
	_, err := asRoot.try("podman", "build", "--quiet", "--network=none", "--skip-unused-stages=false", flag, dir)
	return err
}

func createPodmanVolume(t *testing.T, name string, mebibytes int) {
	t.Helper()
	lab.Command(t, "podman", "volume", "create", name)
	lab.Command(t, "sh", "-c", fillFile(podmanStore+"/volumes/"+name+"/_data/file", mebibytes))
}
