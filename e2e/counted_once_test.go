package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"container_exporter/e2e/lab"
)

// TestCountedOnce is about what containers share, or nest: no sum may count it twice.
func TestCountedOnce(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		const received = "container_network_receive_bytes_total"
		lab.Command(t, "ip", "link", "add", "eth7", "type", "bridge")
		lab.StartDocker(t)
		exporter := lab.StartExporter(t)
		owner := lab.Labels{"name": "owner"}
		lab.DockerRun(t, "owner", nil)
		expectNoNetwork := func(t *testing.T, metrics lab.Metrics, names ...string) {
			t.Helper()
			for _, name := range names {
				metrics.Expect(t, "container_memory_usage_bytes", lab.Labels{"name": name}, lab.Present())
				if err := metrics.CheckAbsent(received, lab.Labels{"name": name}); err != nil {
					t.Error(err)
				}
			}
		}
		// The layer, like the network, is found through the pid that the runtime tells.
		awaitKnown := func(t *testing.T, exporter *lab.Exporter, names ...string) lab.Metrics {
			t.Helper()
			for _, name := range names {
				exporter.Await(t, "container_fs_limit_bytes", lab.Labels{"name": name}, lab.Present())
			}
			return exporter.Await(t, received, owner, lab.Present())
		}

		t.Run("the host's network", func(t *testing.T) {
			lab.DockerRun(t, "on-host", []string{"--network=host"})
			lab.Ctr{}.Run(t, "on-host-too", []string{"--net-host"})
			metrics := awaitKnown(t, exporter, "on-host", "on-host-too")
			expectNoNetwork(t, metrics, "on-host", "on-host-too")
			if ids := metrics.Select(received, lab.Labels{"interface": "eth7"}).LabelValues("id"); !slices.Equal(ids, []string{"/"}) {
				t.Errorf("the node's interface is on %q", ids)
			}
		})
		t.Run("a shared network namespace", func(t *testing.T) {
			lab.DockerRun(t, "joined", []string{"--network=container:owner"})
			pid := lab.Docker(t, "inspect", "--format={{.State.Pid}}", "owner")
			lab.Ctr{}.Run(t, "joined-too", []string{"--with-ns=network:/proc/" + pid + "/ns/net"})
			for _, exporter := range []*lab.Exporter{exporter, lab.StartExporter(t)} {
				expectNoNetwork(t, awaitKnown(t, exporter, "joined", "joined-too"), "joined", "joined-too")
			}
		})
		t.Run("cgroups of a container's own", func(t *testing.T) {
			// As Docker in Docker does, it makes a cgroup that is named like a container's.
			inner := fmt.Sprintf("docker/%064d", 1)
			lab.DockerRun(t, "nesting", []string{"--cgroupns=host", "--volume=/sys/fs/cgroup:/cgroups"}, "sh", "-c", `
				cd /cgroups; [ -d memory ] && cd memory
				cd .$(grep -m1 -E '^[0-9]+:(memory)?:' /proc/self/cgroup | cut -d: -f3)
				mkdir -p init.scope `+inner+` && echo $$ >init.scope/cgroup.procs && exec sleep 600`)
			nesting := lab.Labels{"name": "nesting"}
			id := awaitRunning(t, exporter, nesting).Select("container_memory_usage_bytes", nesting)[0].Labels["id"]
			for _, below := range []string{"init.scope", inner} {
				metrics := exporter.Await(t, "container_last_seen", lab.Labels{"id": filepath.Join(id, below), "name": "", "image": ""}, lab.Present())
				if ids := metrics.Select("", nesting).LabelValues("id"); !slices.Equal(ids, []string{id}) {
					t.Errorf("its name is on %q", ids)
				}
			}
		})
	})
}
