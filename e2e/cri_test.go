package e2e

import (
	"os"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestCRISource runs CRI-O's source against containerd's CRI, as Debian has no CRI-O.
func TestCRISource(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest, Pods: 1}, func(t *testing.T) {
		t.Run("late sandbox", testLateSandbox)
		followPods(t, lab.StartExporter(t, "--label-mode=kubelet", "--no-containerd.enabled", "--crio.address="+lab.ContainerdSocket))
	})
}

// TestOnCRIO is what make test-crio runs.
func TestOnCRIO(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest, CRIO: true, Pods: 1, KubeletFlags: "--housekeeping-interval=2s"}, func(t *testing.T) {
		exporter := lab.StartExporter(t, "--label-mode=kubelet")
		t.Run("same as the kubelet", func(t *testing.T) {
			lab.KubeletCadvisor.Await(t, "container_network_receive_bytes_total", lab.Labels{"container": "POD"}, lab.Present())
			comparison{
				ours: exporter.Target, theirs: lab.KubeletCadvisor, containers: 2,
				frozen: func(string) bool { return false }, covers: func(id string) bool { return strings.HasPrefix(id, "/kubepods") },
			}.run(t)
		})
		t.Run("follows pods", func(t *testing.T) { followPods(t, exporter) })
		expectExit(t, 0, []string{"doctor"}, "crio at /run/crio/crio.sock answers")
	})
}

func followPods(t *testing.T, exporter *lab.Exporter) {
	app := lab.Labels{"namespace": "team-0", "pod": "app-0-node01", "container": "app", "image": lab.Image}
	metrics := exporter.Await(t, "container_fs_usage_bytes", app, lab.AtLeast(1))
	metrics.Expect(t, "container_processes", app, lab.AtLeast(1))
	if name := metrics.Select("container_last_seen", app).LabelValues("name"); len(name) != 1 || !strings.HasPrefix(name[0], "k8s_app_app-0-node01_team-0_") {
		t.Errorf("its name is %v", name)
	}
	metrics.Expect(t, "container_network_receive_bytes_total", lab.Labels{"pod": "app-0-node01"}, lab.Present())
	metrics.Expect(t, "container_network_receive_bytes_total", lab.Labels{"container": "POD", "image": ""}, lab.Present())

	writeStaticPod(t, "failing", lab.Image, "sleep 2; exit 3")
	exporter.Await(t, "container_exit_code", lab.Labels{"pod": "failing-node01"}, lab.Is(3))
	writeStaticPod(t, "hog", lab.Image, controlledScript("hog"))
	hog := findControlled(t, "hog", inStaticPod("hog", "app"))
	hog.oomKillInTime(t, exporter)
	awaitOOMKilled(t, exporter, hog.labels)

	noError(t, os.Remove(lab.StaticPodDir+"/app-0.yaml"))
	metrics = exporter.AwaitAbsent(t, "container_memory_usage_bytes", lab.Labels{"pod": "app-0-node01"})
	if failures := metrics.Select("container_exporter_runtime_errors_total", nil).Sum(); failures > 0 {
		t.Errorf("%v failures", failures)
	}
}
