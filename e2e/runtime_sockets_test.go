package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

func TestRuntimeSockets(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		archive := lab.ImageArchive(t)
		lab.Command(t, "mount", "-t", "tmpfs", "tmpfs", "/var") // For MicroK8s' folder, on this node alone.
		const unusual = "/run/unusual/containerd.sock"
		searching := lab.StartExporter(t)
		told := lab.StartExporter(t, "--containerd.address=unix://"+unusual)

		// startAt starts a containerd of its own, with one container.
		startAt := func(name, socket string) lab.Labels {
			config := lab.WriteFile(t, "config.toml", "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n")
			ctr := []string{"ctr", "--address=" + socket, "--connect-timeout=1s"}
			lab.Start(t, "containerd", "--config="+config, "--address="+socket, "--root=/var/"+name, "--state=/run/"+name).AwaitReady(t, func() error {
				_, err := tryWords(ctr, []string{"version"})
				return err
			})
			plainContainerd().do(t, ctr, "images", "import", archive)
			plainContainerd().do(t, ctr, "run", "--detach", "--null-io", lab.Image, name)
			return lab.Labels{"name": name}
		}
		var usual []lab.Labels
		for name, socket := range map[string]string{
			"k3s":      "/run/k3s/containerd/containerd.sock",
			"k0s":      "/run/k0s/containerd.sock",
			"microk8s": "/var/snap/microk8s/common/run/containerd.sock",
			"dockers":  "/run/docker/containerd/containerd.sock",
		} {
			usual = append(usual, startAt(name, socket))
		}

		t.Run("all are found with no flag", func(t *testing.T) {
			for _, container := range usual {
				awaitRunning(t, searching, container)
			}
		})
		t.Run("a link to one is no other", func(t *testing.T) {
			lab.Command(t, "mkdir", "-p", filepath.Dir(lab.ContainerdSocket))
			lab.Command(t, "ln", "-s", "/run/k0s/containerd.sock", lab.ContainerdSocket)
			exporter := lab.StartExporter(t)
			for _, container := range usual {
				awaitRunning(t, exporter, container)
			}
			expectLogLines(t, exporter, len(usual), "Runtime is up")
		})
		t.Run("a given address is a loud warning until it answers", func(t *testing.T) {
			plainContainerd().awaitUp(t, told, 0)
			expectLogLines(t, told, 1, "level=WARN", unusual, "--containerd.address")
			metrics := awaitRunning(t, told, startAt("unusual", unusual))
			if err := metrics.CheckAbsent("", usual[0]); err != nil {
				t.Errorf("it did not replace the search: %v", err)
			}
		})
	})
}

func TestRuntimeSocketsMayNotBeOpened(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		startBothRuntimes(t)
		const nobody, binary = 65534, "/run/container_exporter"
		lab.Command(t, "install", lab.Binary(t), binary)
		address := lab.FreeAddress(t)
		cmd := exec.Command(binary, "--web.listen-address="+address)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		exporter := lab.StartExporterCmd(t, address, cmd)

		for runtime, socket := range map[string]string{"containerd": lab.ContainerdSocket, "docker": lab.DockerSocket} {
			exporter.Await(t, "container_exporter_runtime_errors_total", lab.Labels{"runtime": runtime, "cause": "permission"}, lab.AtLeast(1))
			expectLogLines(t, exporter, 1, "level=WARN", "may not open "+socket, "nobody", "as root", "group")
			if err := os.Chown(socket, 0, nobody); err != nil {
				t.Fatal(err)
			}
			exporter.Await(t, "container_exporter_runtime_up", lab.Labels{"runtime": runtime}, lab.Is(1))
		}
	})
}
