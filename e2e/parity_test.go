package e2e

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"container_exporter/e2e/lab"
	"container_exporter/e2e/parity"
)

// diskTraffic reads and writes different amounts, past the page cache.
const diskTraffic = "dd if=/dev/zero of=/tmp/data bs=1M count=4 oflag=direct && dd if=/tmp/data of=/dev/null bs=1M count=2 iflag=direct"

func TestSameAsKubelet(t *testing.T) {
	for _, node := range []lab.Node{{On: lab.Sandbox, Pods: 3}, {On: lab.Guest, Pods: 1}} {
		node.KubeletFlags = "--housekeeping-interval=2s"
		lab.Run(t, node, func(t *testing.T) {
			ctr := lab.Ctr{Namespace: "k8s.io"}
			app := strings.Fields(ctr.Command(t, "containers", "list", "--quiet", `labels."io.kubernetes.container.name"==app`))[0]
			ctr.Command(t, "tasks", "exec", "--exec-id=traffic", app, "sh", "-c", diskTraffic)
			for id := range strings.FieldsSeq(ctr.Command(t, "tasks", "list", "--quiet")) {
				ctr.Command(t, "tasks", "pause", id)
			}
			exporter := lab.StartExporter(t, "--label-mode=kubelet")

			inPods := func(id string) bool { return strings.HasPrefix(id, "/kubepods") }
			comparison{
				ours: exporter.Target, theirs: lab.KubeletCadvisor, containers: 2 * node.Pods, frozen: inPods,
				// The lab's kubelet is no service, so which cgroup is its own means nothing here.
				covers: func(id string) bool { return inPods(id) || id == "/" || id == "" },
			}.run(t)
		})
	}
}

// TestParity is what `make parity` runs.
func TestParity(t *testing.T) {
	peer := lab.Peer(t)
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest, Needs: []string{"dockerd"}}, func(t *testing.T) {
		lab.Command(t, "ip", "link", "add", "eth0", "up", "type", "bridge")
		lab.StartDocker(t)
		ids := startVariedContainers(t)
		for name, flags := range map[string][]string{
			"defaults":    nil,
			"every group": {"-disable_metrics=resctrl,referenced_memory"},
			"tuned": {
				"-docker_only", "-store_container_labels=false", "-whitelisted_container_labels=com.example.team",
				"-env_metadata_whitelist=REGION", "-enable_metrics=cpu,memory,network,disk,diskIO,process,oom_event,pressure",
			},
		} {
			t.Run(name, func(t *testing.T) {
				theirs := startLikeCadvisor(t, peer, flags)
				ours := startLikeCadvisor(t, lab.Binary(t), flags)
				comparison{
					ours: ours, theirs: theirs, containers: len(ids),
					covers: func(string) bool { return true },
					frozen: func(cgroup string) bool {
						return slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(cgroup, id) })
					},
				}.run(t)
			})
		}
	})
}

// startVariedContainers leaves Docker containers frozen after some work, and returns their ids.
func startVariedContainers(t *testing.T) []string {
	t.Helper()
	const work = diskTraffic + "; dd if=/dev/zero of=/disk/data bs=1M count=3 oflag=direct; ping -c 1 172.17.0.1; touch /tmp/done; sleep 86400"
	_, onDisk := emptyDisk(t)
	var ids []string
	for name, flags := range map[string][]string{
		"limited": {
			"--cpus=0.5", "--cpu-shares=512", "--memory=64m", "--memory-swap=96m", "--memory-reservation=32m", "--pids-limit=100",
			"--ulimit=nofile=2000", "--label=com.example.team=blue", "--label=other=x", "--env=REGION=north", "--env=SECRET=x",
		},
		"writer":               onDisk,
		parity.HostNetworkName: {"--network=host"},
	} {
		ids = append(ids, lab.DockerRun(t, name, flags, "sh", "-c", work))
		lab.Docker(t, "exec", name, "sh", "-c", "until [ -e /tmp/done ]; do usleep 100000; done")
		lab.Docker(t, "pause", name)
	}
	return ids
}

// startLikeCadvisor starts either program with cAdvisor's command line, on loopback.
func startLikeCadvisor(t *testing.T, program string, flags []string) lab.Target {
	t.Helper()
	address := lab.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		t.Fatal(err)
	}
	process := lab.Start(t, program, append([]string{"-listen_ip", host, "-port", port}, flags...)...)
	process.AwaitReady(t, func() error {
		_, err := lab.Get("http://" + address + "/healthz")
		return err
	})
	return lab.Target("http://" + address + "/metrics")
}

// comparison sets the exporter beside a cAdvisor on the same node.
type comparison struct {
	ours, theirs lab.Target
	containers   int
	// covers and frozen take a cgroup's path, which the machine's own series lack.
	covers, frozen func(id string) bool
}

func (c comparison) run(t *testing.T) {
	t.Helper()
	// Some figures are measured in the background, on both sides, and come late.
	var result parity.Result
	for deadline := time.Now().Add(lab.Patience); ; {
		result = parity.Compare(c.scrape(t))
		if len(result.Unexplained) == 0 || time.Now().After(deadline) {
			break
		}
	}
	t.Logf("%d series agree. Only we have the families %v.", result.Agreed, result.Added)
	for _, reason := range slices.Sorted(maps.Keys(result.Deliberate)) {
		t.Logf("%4d differ on purpose: %s", len(result.Deliberate[reason]), reason)
	}
	for _, difference := range result.Unexplained {
		t.Error(difference)
	}
}

func (c comparison) scrape(t *testing.T) parity.Scrapes {
	t.Helper()
	_, notV2 := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	scrapes := parity.Scrapes{V2: notV2 == nil, Frozen: c.frozen}
	scrapes.Before = c.covered(c.ours.Until(t, c.checkNamed))
	since := time.Now()
	scrapes.Theirs = c.covered(c.theirs.Until(t, func(m lab.Metrics) error {
		stale := c.covered(m).Where(func(s lab.Series) bool { return s.Labels["id"] != "" && !s.Time.IsZero() && s.Time.Before(since) })
		if len(stale) > 0 {
			return fmt.Errorf("cAdvisor has not read these again:\n%v", stale)
		}
		return c.checkNamed(m)
	}))
	scrapes.After = c.covered(c.ours.Scrape(t))
	return scrapes
}

func (c comparison) checkNamed(m lab.Metrics) error {
	if names := m.Select("container_memory_usage_bytes", nil).LabelValues("name"); len(names) != c.containers {
		return fmt.Errorf("the containers are %v, want %d", names, c.containers)
	}
	return nil
}

// covered leaves out the cgroups that are not compared, and what each program says of itself.
func (c comparison) covered(m lab.Metrics) lab.Metrics {
	return m.Where(func(s lab.Series) bool {
		prefix, _, _ := strings.Cut(s.Name, "_")
		return slices.Contains([]string{"container", "machine", "cadvisor"}, prefix) &&
			!strings.HasPrefix(s.Name, "container_exporter_") && c.covers(s.Labels["id"])
	})
}
