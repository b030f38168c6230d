package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

const storageBytes = "machine_container_storage_bytes"

// expectStorageNearDu waits until a runtime's series add up to within 5% of what its folders take.
// The folders may be shell patterns. What is mounted below them is left out.
func expectStorageNearDu(t *testing.T, exporter *lab.Exporter, runtime string, dirs ...string) {
	t.Helper()
	want := du(t, "--one-file-system "+strings.Join(dirs, " "))
	series := lab.Labels{"runtime": runtime}
	metrics := exporter.Until(t, func(metrics lab.Metrics) error {
		all := metrics.Select(storageBytes, series)
		if math.Abs(all.Sum()-want) > 0.05*want {
			return fmt.Errorf("du counts %.0f bytes, and these add up to %.0f:\n%v", want, all.Sum(), all)
		}
		return nil
	})
	got := metrics.Select(storageBytes, series).Sum()
	t.Logf("%s: the series add up to %.0f bytes, which is %.1f%% of du's %.0f", runtime, got, 100*got/want, want)
}

// expectStorage waits for one series to have what some MiB of files take, and up to one more for directories and records.
func expectStorage(t *testing.T, exporter *lab.Exporter, runtime, kind string, inUse bool, mebibytes float64) {
	t.Helper()
	series := lab.Labels{"runtime": runtime, "kind": kind, "in_use": strconv.FormatBool(inUse)}
	exporter.Await(t, storageBytes, series, lab.Between(mebibytes*(1<<20), (mebibytes+1)*(1<<20)))
}

// writeRandom is a command that writes a file which no compression makes smaller.
func writeRandom(file string, mebibytes int) string {
	return fmt.Sprintf("head -c %d /dev/urandom >%s", mebibytes<<20, file)
}

// busyboxMiB is the size of the one file in [lab.Image].
func busyboxMiB(t *testing.T) float64 {
	t.Helper()
	return du(t, `--apparent-size --dereference $(command -v busybox)`) / (1 << 20)
}

// commitImage makes an image with one more layer.
func commitImage(t *testing.T, image, base string, mebibytes int) {
	t.Helper()
	lab.Docker(t, "run", "--name=maker", "--network=none", base, "sh", "-c", writeRandom("/"+image, mebibytes))
	lab.Docker(t, "commit", "maker", image)
	lab.Docker(t, "rm", "maker")
}

// fillBuildCache builds an image whose first stage stays in BuildKit's cache. It uses the API, since a later client needs buildx.
func fillBuildCache(t *testing.T, mebibytes int) {
	t.Helper()
	dockerfile := lab.WriteFile(t, "Dockerfile", fmt.Sprintf(`FROM %s AS build
RUN %s; touch /result
FROM scratch
COPY --from=build /result /
`, lab.Image, writeRandom("/objects", mebibytes)))
	lab.Command(t, "sh", "-ec", `tar -C "$0" -c Dockerfile | curl --silent --show-error --fail --unix-socket "$1" --data-binary @- \
		--header Content-Type:application/x-tar "http://localhost/build?version=2&networkmode=none&t=built"`, filepath.Dir(dockerfile), lab.DockerSocket)
	lab.Docker(t, "image", "inspect", "built") // A build that fails also has the status 200.
}

// TestStorageOfDocker is on overlay2 in CI, and on containerd's image store in the latest guest and on Docker 29.
func TestStorageOfDocker(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		lab.StartDocker(t)
		copies := 1.0
		if lab.DockerOnContainerdStore(t) {
			copies = 2 // containerd keeps each layer's blob too.
		}
		commitImage(t, "used", lab.Image, 8)
		commitImage(t, "unused", "used", 16)
		fillBuildCache(t, 12)
		run := func(image, script string, flags ...string) {
			lab.Docker(t, slices.Concat([]string{"run", "--network=none"}, flags, []string{image, "sh", "-c", script})...)
		}
		run(lab.Image, writeRandom("/orphan/file", 6)+";"+writeRandom("/kept/file", 3), "--rm", "--volume=orphan:/orphan", "--volume=kept:/kept")
		run("used", writeRandom("/tmp/file", 5), "--name=stopped", "--volume=kept:/kept:ro")
		run(lab.Image, writeRandom("/tmp/file", 2)+"; echo written; sleep 600", "--name=running", "--detach")
		awaitWritten(t, "docker", "logs", "running")
		exporter := lab.StartExporter(t)

		const folders = "/var/lib/docker /var/lib/containerd"
		expectStorageNearDu(t, exporter, "docker", folders)
		expectStorage(t, exporter, "docker", "images", true, copies*(busyboxMiB(t)+8))
		expectStorage(t, exporter, "docker", "images", false, copies*16)
		expectStorage(t, exporter, "docker", "build_cache", false, 12)
		expectStorage(t, exporter, "docker", "volumes", true, 3)
		expectStorage(t, exporter, "docker", "volumes", false, 6)
		expectStorage(t, exporter, "docker", "layers", true, 2)
		expectStorage(t, exporter, "docker", "layers", false, 5)
		metrics := exporter.Scrape(t)
		if twice := metrics.Select(storageBytes, lab.Labels{"runtime": "containerd"}); twice.Sum() > 0 {
			t.Errorf("containerd has what is Docker's: %v", twice)
		}

		t.Run("pruning frees what is not in use", func(t *testing.T) {
			unused := metrics.Select(storageBytes, lab.Labels{"runtime": "docker", "in_use": "false"}).Sum()
			before := du(t, "--one-file-system "+folders)
			lab.Docker(t, "volume", "rm", lab.Docker(t, "volume", "ls", "--quiet", "--filter=dangling=true"))
			lab.Docker(t, "image", "prune", "--all", "--force")
			lab.Docker(t, "builder", "prune", "--all", "--force")
			lab.Docker(t, "container", "prune", "--force")
			lab.Eventually(t, func() error { // containerd collects its garbage later.
				freed := before - du(t, "--one-file-system "+folders)
				if math.Abs(freed-unused) > 0.05*unused {
					return fmt.Errorf("%.0f bytes were freed, and %.0f were not in use", freed, unused)
				}
				return nil
			})
		})
	})
}

// importImage gives containerd an image of [lab.Image]'s layer and one more.
func importImage(t *testing.T, ctr lab.Ctr, image string, mebibytes int) {
	t.Helper()
	dir := t.TempDir()
	lab.Command(t, "sh", "-ec", `cd "$0"; tar -xf "$1" layer.tar; `+writeRandom("file", mebibytes)+`; tar -cf top.tar file
		digest() { echo "\"sha256:$(sha256sum <"$1" | cut -d " " -f 1)\""; }
		printf '{"architecture": "%s", "os": "linux", "config": {"Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": [%s, %s]}}' \
			"$3" "$(digest layer.tar)" "$(digest top.tar)" >config.json
		printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar", "top.tar"]}]' "$2" >manifest.json
		tar -cf image.tar manifest.json config.json layer.tar top.tar`, dir, lab.ImageArchive(t), image, runtime.GOARCH)
	ctr.Command(t, "images", "import", dir+"/image.tar")
}

func TestStorageOfKubernetes(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest, Pods: 1}, func(t *testing.T) {
		kubernetes, other := lab.Ctr{Namespace: "k8s.io"}, lab.Ctr{Namespace: "other"}
		importImage(t, kubernetes, "example.test/used:1", 8)
		importImage(t, kubernetes, "example.test/unused:1", 16)
		other.Import(t) // Its blob is shared with Kubernetes, and its snapshot is not.
		// BuildKit names its snapshots like this one.
		other.Command(t, "snapshots", "prepare", "abcdefghijklmnopqrstuvwxy")
		cache := strings.Fields(other.Command(t, "snapshots", "mounts", "/", "abcdefghijklmnopqrstuvwxy"))[3]
		lab.Command(t, "sh", "-c", writeRandom(cache+"/objects", 12))
		writeStaticPod(t, "ended", "example.test/used:1", writeRandom("/tmp/file", 5))
		writeStaticPod(t, "running", lab.Image, writeRandom("/tmp/file", 2)+"; echo written; sleep 600")
		awaitWritten(t, "sh", "-c", "grep --only-matching written /var/log/pods/*_running-*/app/0.log")
		lab.StartExporter(t, "--label-mode=kubelet").Await(t, "container_exit_code", lab.Labels{"pod": "ended-node01"}, lab.Is(0))
		exporter := lab.StartExporter(t)

		expectStorageNearDu(t, exporter, "containerd", "/var/lib/containerd", "/var/log/pods")
		expectStorage(t, exporter, "containerd", "images", true, 2*(busyboxMiB(t)+8)) // A layer is a blob and a snapshot.
		expectStorage(t, exporter, "containerd", "images", false, 2*16+busyboxMiB(t))
		expectStorage(t, exporter, "containerd", "build_cache", false, 12)
		expectStorage(t, exporter, "containerd", "layers", true, 2)
		expectStorage(t, exporter, "containerd", "layers", false, 5)
	})
}

func TestStorageOfNerdctl(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"nerdctl"}}, func(t *testing.T) {
		lab.StartContainerd(t)
		lab.Ctr{}.Import(t)
		client := nerdctl{"nerdctl", "--cgroup-manager=cgroupfs", "run", "--network=none", "--pull=never"}
		client.run(t, "--rm", "--volume=orphan:/orphan", "--volume=kept:/kept", lab.Image, "sh", "-c", writeRandom("/orphan/file", 24)+";"+writeRandom("/kept/file", 12))
		client.run(t, "--volume=kept:/kept:ro", lab.Image, "true")
		exporter := lab.StartExporter(t)

		expectStorageNearDu(t, exporter, "containerd", "/var/lib/containerd", "/var/lib/nerdctl")
		expectStorage(t, exporter, "containerd", "volumes", true, 12)
		expectStorage(t, exporter, "containerd", "volumes", false, 24)
	})
}
