package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

const shippedNamespace = "--namespace=container-exporter"

var kustomizationPods = fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: web-0, namespace: default}
spec:
  securityContext: {runAsUser: 1000}
  containers:
  - name: app
    image: %[1]s
    command: [sh, -c, %[2]q]
    volumeMounts: [{name: scratch, mountPath: /scratch}]
  volumes: [{name: scratch, emptyDir: {medium: Memory, sizeLimit: 4Mi}}]
---
apiVersion: v1
kind: Pod
metadata: {name: huge, namespace: default}
spec:
  containers: [{name: app, image: %[1]s, resources: {requests: {cpu: "1000"}}}]
`, lab.Image, privateApp)

func TestKustomization(t *testing.T) {
	lab.Run(t, lab.Node{Cluster: true, Needs: []string{"prometheus-kubernetes"}}, func(t *testing.T) {
		importShippedImage(t)
		base := lab.Repo("deploy/kubernetes")
		lab.Kubectl(t, "apply", "--kustomize", base)
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(lab.Try("sh", "-c", "tail /var/log/pods/container-exporter_*/*/*.log"))
			}
		})
		lab.Kubectl(t, "rollout", "status", shippedNamespace, "daemonset/container-exporter", "--timeout", lab.Patience.String())
		lab.Kubectl(t, "apply", "--kustomize", base+"/components/unscheduled-pods")
		lab.KubectlApply(t, kustomizationPods)

		t.Run("a second apply changes nothing", func(t *testing.T) {
			for line := range strings.Lines(lab.Kubectl(t, "apply", "--kustomize", base)) {
				if !strings.HasSuffix(strings.TrimSpace(line), " unchanged") {
					t.Error(line)
				}
			}
		})
		t.Run("serves the node's pods", testDaemonSetSeesAll)
		t.Run("may only list and watch", testShippedRBAC)

		// Debian's Prometheus cannot discover Kubernetes' targets.
		discovering, err := exec.LookPath("prometheus-kubernetes")
		if err != nil {
			t.Fatal(err)
		}
		bin := t.TempDir()
		lab.Command(t, "ln", "--symbolic", discovering, bin+"/prometheus")
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		servers := map[string]*lab.Prometheus{
			"scrape config": lab.StartPrometheus(t, shippedPrometheusConfig(t, "kubernetes.yml",
				"&pods\n      - role: pod", "&pods\n      - role: pod\n        kubeconfig_file: "+os.Getenv("KUBECONFIG"))),
			"ServiceMonitor": lab.StartPrometheus(t, configOfOperator(t, renderWithComponents(t))),
		}
		for name, prometheus := range servers {
			t.Run("labels by "+name, func(t *testing.T) { testKubernetesLabels(t, prometheus) })
		}
	})
}

// importShippedImage gives the kubelet's containerd the result of make image.
func importShippedImage(t *testing.T) {
	t.Helper()
	docker := lab.StartDocker(t)
	buildShippedImage(t)
	archive := filepath.Join(t.TempDir(), "image.tar")
	lab.Docker(t, "save", "--output", archive, "container_exporter:latest")
	docker.Stop(t)
	lab.Ctr{Namespace: "k8s.io"}.Command(t, "images", "import", archive)
}

// renderWithComponents builds an overlay, as a user would write it, with every component.
func renderWithComponents(t *testing.T) string {
	t.Helper()
	overlay := filepath.Dir(lab.WriteFile(t, "kustomization.yaml",
		"resources: [base]\ncomponents: [base/components/prometheus-operator, base/components/unscheduled-pods]\n"))
	lab.Command(t, "cp", "--recursive", lab.Repo("deploy/kubernetes"), overlay+"/base")
	return lab.Kubectl(t, "kustomize", overlay)
}

func testDaemonSetSeesAll(t *testing.T) {
	awaitPrivateAppWritten(t)
	ip := lab.Kubectl(t, "get", "pods", shippedNamespace, "--selector=app.kubernetes.io/component=node", "--output=jsonpath={.items[0].status.podIP}")
	exporter := awaitListening(t, net.JoinHostPort(ip, "8080"))
	app := lab.Labels{"namespace": "default", "pod": "web-0", "container": "app"}
	awaitPrivateApp(t, exporter, app)
	exporter.Await(t, "container_volume_size_bytes", lab.Labels{"pod": "web-0", "mountpoint": "/scratch"}, lab.Is(4<<20))
	exporter.Await(t, "container_exporter_runtime_up", lab.Labels{"runtime": "kubernetes"}, lab.Is(1))

	bare := lab.StartExporter(t, "--label-mode=kubelet", "--kubeconfig", os.Getenv("KUBECONFIG"), "--node-name=node01").Target
	awaitPrivateApp(t, bare, app)
	for _, selector := range []lab.Labels{app, {"pod": "web-0", "container": ""}, {"id": "/"}} {
		awaitSameFamilies(t, exporter, bare, selector)
	}
	exporter.Scrape(t).Expect(t, "container_scrape_error", nil, lab.Is(0))
}

func testShippedRBAC(t *testing.T) {
	granted := func(account string) []string {
		var rows []string
		for line := range strings.Lines(lab.Kubectl(t, "auth", "can-i", "--list", shippedNamespace, "--as=system:serviceaccount:container-exporter:"+account)) {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
		return rows
	}
	for account, want := range map[string]string{
		"container-exporter":                  "nodes [] [] [list watch], pods [] [] [list watch]",
		"container-exporter-unscheduled-pods": "pods [] [] [list watch]",
	} {
		if got := strings.Join(namesOnlyIn(granted(account), granted("default")), ", "); got != want {
			t.Errorf("beyond what every account may, %s may %q, want %q", account, got, want)
		}
	}
}

func testKubernetesLabels(t *testing.T, prometheus *lab.Prometheus) {
	const target = `job="kubelet", metrics_path="/metrics/cadvisor", node="node01", instance="node01"`
	for _, once := range []string{
		`container_cpu_usage_seconds_total{` + target + `, namespace="default", pod="web-0", container="app"}`,
		`container_cpu_usage_seconds_total{` + target + `, id="/"}`,
		`container_condition{condition="Unschedulable", namespace="default", pod="huge", node=""}`,
		`ALERTS{alertname="PodUnschedulable", namespace="default", pod="huge"}`,
		`machine_cpu_cores`,
	} {
		if found := prometheus.Await(t, once); len(found) != 1 {
			t.Errorf("want one series of %s, got:\n%v", once, found)
		}
	}
	var wrong []string
	for _, label := range []string{"pod", "namespace", "container"} {
		wrong = append(wrong, `{exported_`+label+`!=""}`, `{id="/", `+label+`!=""}`, `{__name__=~"machine_.+|up", `+label+`!=""}`)
	}
	for _, selector := range append(wrong, `up == 0`) {
		if found := prometheus.Query(t, selector); len(found) > 0 {
			t.Errorf("want no %s, got:\n%v", selector, found)
		}
	}
}
