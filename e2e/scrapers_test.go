//go:build bench

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// shippedInterval is that of the shipped files, which these tests run as they are.
const shippedInterval = 15 * time.Second

func TestScrapersOnAHost(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"prometheus", "dockerd"}}, func(t *testing.T) {
		lab.StartDocker(t)
		exporter := lab.StartExporterCmd(t, "localhost:8080", exec.Command(lab.Binary(t), everyGroup()...))
		_, withDisk := emptyDisk(t)
		lab.DockerRun(t, "writer", append(withDisk, "--volume=kept:/kept"), "sh", "-c", "dd if=/dev/zero of=/disk/file bs=4k count=4 oflag=direct; exec sleep 3600")
		lab.DockerRun(t, "hungry", []string{"--memory=16m", "--memory-swap=16m"}, "sh", "-c", "dd if=/dev/zero of=/dev/null bs=64M count=1; exec sleep 3600")
		lab.DockerRun(t, "paused", []string{"--memory=64m", "--cpus=0.5", "--label=slots=2", `--label=com.example/note=say "hi" \ $1 ☃`, "--label=com.example--twice=1"})
		lab.Docker(t, "pause", "paused")
		lab.DockerRun(t, "failed", nil, "sh", "-c", "exit 3")
		to := receivers{vmagent: startReceiver(t, ""), otelCollector: startReceiver(t, "")}
		s := startScrapers(t, to, "prometheus.yml", "collector.yml")

		t.Run("series and alerts", func(t *testing.T) {
			s.direct.Await(t, `ALERTS{alertname="ContainerOOMKilled", name="hungry", alertstate="firing"}`)
			s.direct.Await(t, `ALERTS{alertname="ContainerFailed", name="failed"}`)
			s.awaitSame(t)
			s.expectAddedFamilies(t)
		})
		// Without a mark of their end, a receiver would keep its series for 5 minutes.
		t.Run("a container goes", func(t *testing.T) {
			lab.Docker(t, "rm", "--force", "writer")
			s.direct.Await(t, `absent(container_memory_usage_bytes{name="writer"})`)
			s.awaitSame(t)
		})
		t.Run("the receivers have an outage", func(t *testing.T) { testReceiversOutage(t, s) })
		t.Run("a scrape is over 16 MiB", func(t *testing.T) {
			var labels []string
			for i := range 32 {
				labels = append(labels, fmt.Sprintf("--label=long%d=%s", i, strings.Repeat("x", 4000)))
			}
			lab.DockerRun(t, "long", labels)
			s.direct.Await(t, `container_memory_usage_bytes{name="long"}`)
			body, err := lab.Get(string(exporter.Target))
			noError(t, err)
			if len(body) <= 16<<20 {
				t.Fatalf("the scrape has only %d bytes", len(body))
			}
			s.awaitSame(t)
		})
		t.Run("the exporter stops", func(t *testing.T) {
			exporter.Stop(t)
			s.direct.Await(t, `ALERTS{alertname="ContainerExporterDown", job="container_exporter", instance="localhost:8080"}`)
			s.awaitSame(t)
		})
	})
}

func everyGroup() []string {
	flags := []string{"--resource=slots=2"}
	for group := range strings.FieldsSeq("process peaks tcp udp advtcp sched cpuLoad hugetlb memory_numa cpuset cpu_topology") {
		flags = append(flags, "--collector."+group)
	}
	return flags
}

// testReceiversOutage has scrapes queue up. A receiver refuses one that a later one has overtaken.
func testReceiversOutage(t *testing.T, s scrapers) {
	s.outage.Store(true)
	s.direct.Await(t, fmt.Sprintf("timestamp(up) > %d", time.Now().Add(4*shippedInterval).Unix()))
	s.outage.Store(false)
	end := time.Now().Unix()
	for name, receiver := range s.receivers {
		t.Run(name, func(t *testing.T) {
			const sampled = `timestamp(container_last_seen{name="paused"})`
			receiver.Await(t, fmt.Sprintf("%s > %d", sampled, end))
			longestGap := receiver.Query(t, fmt.Sprintf("max_over_time((time() - %s)[5m:1s] @ %d)", sampled, end))
			longestGap.Expect(t, "", nil, lab.Between(0, 1.5*shippedInterval.Seconds()))
		})
	}
}

func TestScrapersOnKubernetes(t *testing.T) {
	lab.Run(t, lab.Node{Cluster: true, Needs: []string{"prometheus", "prometheus-kubernetes"}}, func(t *testing.T) {
		applyShippedManifests(t)
		lab.KubectlApply(t, kustomizationPods)
		awaitPod(t, "web-0", ".status.phase", "Running")
		// At a rollout the collector ends the old pod's series after the new pod's first samples.
		const acceptLate = "storage: {tsdb: {out_of_order_time_window: 5m}}"
		to := receivers{vmagent: startReceiver(t, ""), otelCollector: startReceiver(t, acceptLate)}
		actAsPrometheusPod(t)
		lab.Kubectl(t, "create", "role", "sees-pods", shippedNamespace, "--verb=list,watch", "--resource=pods")
		lab.Kubectl(t, "create", "rolebinding", "sees-pods", shippedNamespace, "--role=sees-pods", "--serviceaccount=monitoring:prometheus-k8s")
		s := startScrapers(t, to, "kubernetes.yml", "collector.yml", "kubernetes.yml")

		t.Run("series and alerts", func(t *testing.T) {
			testKubernetesLabels(t, s.direct)
			s.awaitSame(t)
			s.expectAddedFamilies(t)
		})
		t.Run("a pod goes", func(t *testing.T) {
			lab.Kubectl(t, "delete", "pod", "web-0", "--now")
			s.direct.Await(t, `absent(container_memory_working_set_bytes{pod="web-0"})`)
			s.awaitSame(t)
		})
		// The old target and the new one have the same labels.
		t.Run("a rollout", func(t *testing.T) {
			old := lab.Kubectl(t, "get", "pods", shippedNamespace, "--selector=app.kubernetes.io/component=node", "--output=jsonpath={.items[0].metadata.name}")
			lab.Kubectl(t, "rollout", "restart", "daemonset/container-exporter", shippedNamespace)
			s.direct.Await(t, fmt.Sprintf(`up{instance="node01"} == 1 and on () absent(container_memory_working_set_bytes{pod=%q})`, old))
			s.awaitSame(t)
		})
		t.Run("the exporter's pod goes", func(t *testing.T) {
			lab.Kubectl(t, "delete", "daemonset", "container-exporter", shippedNamespace)
			s.direct.Await(t, `ALERTS{alertname="ContainerExporterGone", node="node01"}`)
			s.awaitSame(t)
		})
	})
}
