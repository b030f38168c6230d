package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"container_exporter/e2e/lab"
)

func TestDockerContainers(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest, Needs: []string{"dockerd"}}, func(t *testing.T) {
		lab.StartDocker(t)
		t.Run("figures", testDockerFigures)
		if !lab.InGuest() {
			t.Run("health", testDockerHealthCheck)
			t.Run("rename and update", testDockerRenameAndUpdate)
			t.Run("states", testDockerStates)
		}
	})
}

// knownWork sends 10 MB to the port in $0, writes 20 MiB to its layer and 20 MiB direct
// to /disk, and then holds 50 files open beside its three standard ones.
const knownWork = `set -e
dd if=/dev/zero of=/tmp/layer bs=1M count=20
dd if=/dev/zero of=/disk/data bs=1M count=20 oflag=direct
head -c 10000000 /dev/zero | nc 172.17.0.1 $0
for fd in $(seq 10 59); do eval "exec $fd</tmp/layer"; done
exec sleep 86400`

func testDockerFigures(t *testing.T) {
	users := map[string]string{"as-root": "0", "as-nobody": "65534"}
	disks := map[string]string{}
	for name, user := range users {
		device, flags := emptyDisk(t)
		disks[name] = device
		lab.DockerRun(t, name, append(flags, "--user", user), "sh", "-c", knownWork, discardingPort(t))
	}
	// A layer is measured at most once a minute, so the exporter starts after the writing.
	for name := range users {
		lab.Eventually(t, func() error {
			_, err := lab.Try("docker", "exec", name, "grep", "-q", "^sleep", "/proc/1/cmdline")
			return err
		})
	}
	exporter := lab.StartExporter(t, "--collector.process")

	for name, device := range disks {
		t.Run(name, func(t *testing.T) {
			container, onDisk := lab.Labels{"name": name}, lab.Labels{"name": name, "device": device}
			exporter.Await(t, "container_fs_usage_bytes", container, lab.Between(20<<20, 21<<20))
			sentBefore := sentBy(t, name)
			metrics := exporter.Await(t, "container_file_descriptors", container, lab.Is(53))
			sentAfter := sentBy(t, name)
			metrics.Expect(t, "container_processes", container, lab.Is(1))
			metrics.Expect(t, "container_sockets", container, lab.Is(0))
			metrics.Expect(t, "container_network_transmit_bytes_total", lab.Labels{"name": name, "interface": "eth0"}, lab.Between(max(10e6, sentBefore), sentAfter))
			metrics.Expect(t, "container_network_receive_bytes_total", container, lab.Between(1, 1e6))
			metrics.Expect(t, "container_fs_writes_bytes_total", onDisk, lab.Between(20<<20, 21<<20))
			onDisk["operation"] = "Write"
			metrics.Expect(t, "container_blkio_device_usage_total", onDisk, lab.Between(20<<20, 21<<20))
		})
	}
}

// sentBy returns the kernel's count of a container's bytes. How many are headers, or are sent twice, varies.
func sentBy(t *testing.T, name string) float64 {
	t.Helper()
	pid := strings.TrimSpace(lab.Command(t, "docker", "inspect", "--format={{.State.Pid}}", name))
	sent, err := strconv.ParseFloat(strings.TrimSpace(lab.Command(t, "cat", "/proc/"+pid+"/root/sys/class/net/eth0/statistics/tx_bytes")), 64)
	noError(t, err)
	return sent
}

// emptyDisk makes a disk that nothing else writes to, and the flags that give it to a
// container as /disk.
func emptyDisk(t *testing.T) (device string, dockerFlags []string) {
	t.Helper()
	image, dir := lab.WriteFile(t, "disk", ""), t.TempDir()
	lab.Command(t, "mkfs.ext4", "-q", image, "64M")
	lab.Command(t, "mount", "-o", "loop", image, dir)
	t.Cleanup(func() { lab.Command(t, "umount", dir) })
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	device = lab.Command(t, "findmnt", "--noheadings", "--output=SOURCE", dir)
	// On v1, newer kernels count a cgroup's traffic only to a disk on which it has a limit.
	return device, []string{"--volume", dir + ":/disk", "--device-write-bps", device + ":100gb"}
}

// discardingPort takes one connection on Docker's bridge, and reads it to its end.
func discardingPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "172.17.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn) // An error shows as too few bytes sent.
		}
	}()
	return strings.TrimPrefix(listener.Addr().String(), "172.17.0.1:")
}

// startOnEventsAlone starts an exporter that gets no answer to any listing of Docker's after its
// first. Only an event can tell it of a later change.
func startOnEventsAlone(t *testing.T) *lab.Exporter {
	t.Helper()
	var listed atomic.Bool
	address := proxyToDocker(t, func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/containers/json") && listed.Load() {
			<-r.Context().Done()
		}
		return true
	})
	exporter := lab.StartExporter(t, "--docker.address="+address)
	expectLogLines(t, exporter, 1, "Runtime is up", "runtime=docker")
	listed.Store(true)
	return exporter
}

func testDockerHealthCheck(t *testing.T) {
	lab.DockerRun(t, "unchecked", nil)
	lab.DockerRun(t, "checked", []string{"--health-cmd=test -e /tmp/well", "--health-interval=300ms", "--health-retries=1"})
	checked := lab.Labels{"name": "checked"}
	exporter := startOnEventsAlone(t)
	exporter.Await(t, "container_health_state", lab.Labels{"name": "unchecked"}, lab.Is(-1))
	exporter.Await(t, "container_health_state", checked, lab.Is(0))
	lab.Docker(t, "exec", "checked", "touch", "/tmp/well")
	exporter.Await(t, "container_health_state", checked, lab.Is(1))
	lab.Docker(t, "exec", "checked", "rm", "/tmp/well")
	exporter.Await(t, "container_health_state", checked, lab.Is(0))
	lab.Docker(t, "rm", "--force", "checked")
}

func testDockerRenameAndUpdate(t *testing.T) {
	const limit = "container_spec_memory_limit_bytes"
	id := lab.DockerRun(t, "before", []string{"--memory=64m", "--memory-swap=256m"})
	exporter := startOnEventsAlone(t)
	exporter.Await(t, limit, lab.Labels{"name": "before", "image": lab.Image}, lab.Is(64<<20))

	after := lab.Labels{"name": "after"}
	lab.Docker(t, "rename", "before", "after")
	metrics := exporter.Await(t, limit, after, lab.Is(64<<20))
	noError(t, metrics.CheckAbsent("", lab.Labels{"name": "before"}))
	noError(t, metrics.CheckAbsent("", lab.Labels{"name": id})) // containerd knows it too, by its id.

	// Limits are read from the kernel, so the very next scrape has them.
	lab.Docker(t, "update", "--memory=96m", "--cpus=0.25", "--cpu-shares=256", "after")
	metrics = exporter.Scrape(t)
	metrics.Expect(t, limit, after, lab.Is(96<<20))
	metrics.Expect(t, "container_spec_cpu_quota", after, lab.Is(25000))
	metrics.Expect(t, "container_spec_cpu_shares", after, lab.Is(256))
}

func testDockerStates(t *testing.T) {
	exporter := startOnEventsAlone(t)
	awaitState := func(state string) {
		t.Helper()
		exporter.Await(t, "container_state", lab.Labels{"name": "changing", "state": state}, lab.Is(1))
	}
	lab.Docker(t, "create", "--name=changing", "--network=none", lab.Image)
	awaitState("created")
	for _, step := range []struct{ command, state string }{{"start", "running"}, {"pause", "paused"}, {"unpause", "running"}, {"kill", "exited"}} {
		lab.Docker(t, step.command, "changing")
		awaitState(step.state)
	}
	lab.Docker(t, "rm", "changing")
	exporter.AwaitAbsent(t, "container_state", lab.Labels{"name": "changing"})
}
