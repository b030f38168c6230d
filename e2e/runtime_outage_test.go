package e2e

import (
	"os"
	"testing"

	"container_exporter/e2e/lab"
)

func TestRuntimeOutages(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		exporter := lab.StartExporter(t)
		t.Run("no runtime at all", func(t *testing.T) {
			metrics := exporter.Scrape(t)
			metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/init.scope", "name": ""}, lab.AtLeast(1))
			if err := metrics.CheckAbsent("container_exporter_runtime_up", nil); err != nil {
				t.Error(err)
			}
			expectLogLines(t, exporter, 1, "No container runtime found")
		})

		containerd, docker := startBothRuntimes(t)
		daemons := map[string]*lab.Daemon{"containerd": containerd, "docker": docker}
		steady := map[string]lab.Labels{}
		for _, r := range []bareRuntime{plainContainerd(), plainDocker()} {
			steady[r.name] = r.start(t, "steady", r.label("tier=front"), "sleep 600")
			steady[r.name]["container_label_tier"] = "front"
			awaitRunning(t, exporter, steady[r.name]) // Both runtimes started after the exporter.
		}
		keepNames := func(t *testing.T, metrics lab.Metrics) {
			t.Helper()
			for _, container := range steady {
				metrics.Expect(t, "container_memory_usage_bytes", container, lab.Present())
			}
		}
		// Every scrape on the way must have the names.
		awaitUp := func(t *testing.T, r bareRuntime, up float64) {
			t.Helper()
			exporter.Until(t, func(metrics lab.Metrics) error {
				keepNames(t, metrics)
				return metrics.Check("container_exporter_runtime_up", lab.Labels{"runtime": r.name}, lab.Is(up))
			})
		}

		t.Run("both hang", func(t *testing.T) {
			exporter = lab.StartExporter(t) // For a log of this outage alone.
			for _, container := range steady {
				awaitRunning(t, exporter, container)
			}
			for _, daemon := range daemons {
				daemon.Freeze(t)
			}
			awaitUp(t, plainContainerd(), 0)
			awaitUp(t, plainDocker(), 0)
			for name, daemon := range daemons {
				// A second failure shows that retries are not logged.
				exporter.Await(t, "container_exporter_runtime_errors_total", lab.Labels{"runtime": name, "cause": "timeout"}, lab.AtLeast(2))
				daemon.Thaw(t)
			}
			for _, r := range []bareRuntime{plainContainerd(), plainDocker()} {
				awaitUp(t, r, 1)
				expectLogLines(t, exporter, 1, "Runtime is down", "runtime="+r.name)
				expectLogLines(t, exporter, 2, "Runtime is up", "runtime="+r.name)
			}
		})

		exporter = lab.StartExporter(t)
		onBothRuntimes(t, "a crash, and a new socket", func(t *testing.T, r bareRuntime) {
			lab.Eventually(t, func() error { // Docker is slow to find a containerd that has come back.
				_, err := lab.Try("docker", "run", "--rm", "--network=none", lab.Image, "true")
				return err
			})
			doomed := r.start(t, "doomed", nil, "sleep 600")
			awaitRunning(t, exporter, doomed)
			daemons[r.name].Kill(t)
			awaitUp(t, r, 0)

			// Stopped, the exporter gets no event of what follows.
			thaw := lab.Freeze(t, exporter.PID())
			if err := os.Remove(map[string]string{"containerd": lab.ContainerdSocket, "docker": lab.DockerSocket}[r.name]); err != nil {
				t.Fatal(err)
			}
			daemons[r.name].Start(t)
			r.do(t, r.kill, doomed["name"])
			born := r.start(t, "born", nil, "sleep 600")
			thaw()

			awaitUp(t, r, 1)
			awaitRunning(t, exporter, born)
			keepNames(t, exporter.Await(t, "container_exit_code", doomed, lab.Is(137)))
		})
	})
}

// Docker does not ask what happened while it had no stream of containerd's events.
func TestDockerMissesAnExit(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		containerd, docker := startBothRuntimes(t)
		exporter, r := lab.StartExporter(t), plainDocker()
		missed, steady := r.start(t, "missed", nil, "sleep 600"), r.start(t, "steady", nil, "sleep 600")
		awaitRunning(t, exporter, missed)
		awaitRunning(t, exporter, steady)
		id := lab.Docker(t, "inspect", "--format={{.Id}}", missed["name"])

		docker.Freeze(t)
		containerd.Kill(t)
		containerd.Start(t)
		events := followContainerd(t)
		lab.Command(t, "ctr", "--namespace=moby", "tasks", "kill", "--signal=KILL", id)
		awaitRecordedExit(t, events.record, id)
		docker.Thaw(t)

		metrics := awaitUnreportedEnding(t, exporter, missed, "Unknown")
		if state := lab.Docker(t, "inspect", "--format={{.State.Status}}", id); state != "running" {
			t.Fatalf("Docker did not miss the exit: it says that the container is %s", state)
		}
		noError(t, metrics.CheckAbsent("container_exit_code", missed))
		metrics.Expect(t, "container_state", lab.Labels{"name": missed["name"], "state": "exited"}, lab.Is(1))
		metrics.Expect(t, "container_state", lab.Labels{"name": steady["name"], "state": "running"}, lab.Is(1))

		lab.Docker(t, "restart", "-t", "0", id)
		awaitBareConditions(t, exporter, missed).Expect(t, "container_state", lab.Labels{"name": missed["name"], "state": "running"}, lab.Is(1))
	})
}
