package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	needRelease(t)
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
		t.Run("may only watch, and review tokens", testShippedRBAC)

		actAsPrometheusPod(t)
		lab.KubectlApply(t, "{apiVersion: v1, kind: Pod, metadata: {name: impostor, labels: {app.kubernetes.io/name: container-exporter, app.kubernetes.io/component: node}},"+
			"spec: {containers: [{name: app, image: '"+lab.Image+"'}]}}")
		awaitPod(t, "impostor", ".status.phase", "Running")
		lab.Kubectl(t, "create", "role", "sees-pods", shippedNamespace, "--verb=list,watch", "--resource=pods")
		lab.Kubectl(t, "create", "rolebinding", "sees-pods", shippedNamespace, "--role=sees-pods", "--serviceaccount=monitoring:prometheus-k8s")
		testKubernetesLabels(t, lab.StartPrometheus(t, shippedPrometheusConfig(t, "kubernetes.yml")))
	})
}

// actAsPrometheusPod gives this test's Prometheus what a pod of kube-prometheus has: the
// environment and the token of an account that may scrape kubelets.
func actAsPrometheusPod(t *testing.T) (token string) {
	t.Helper()
	// Debian's Prometheus cannot discover Kubernetes' targets.
	discovering, err := exec.LookPath("prometheus-kubernetes")
	noError(t, err)
	bin := t.TempDir()
	lab.Command(t, "ln", "--symbolic", discovering, bin+"/prometheus")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "10.96.0.1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "443")

	lab.Kubectl(t, "create", "namespace", "monitoring")
	lab.Kubectl(t, "create", "serviceaccount", "prometheus-k8s", "--namespace=monitoring")
	lab.Kubectl(t, "create", "clusterrole", "prometheus-k8s", "--verb=get", "--resource=nodes/metrics")
	lab.Kubectl(t, "create", "clusterrolebinding", "prometheus-k8s", "--clusterrole=prometheus-k8s", "--serviceaccount=monitoring:prometheus-k8s")
	token = lab.Kubectl(t, "create", "token", "prometheus-k8s", "--namespace=monitoring")
	authority := lab.Kubectl(t, "get", "configmap", "kube-root-ca.crt", `--output=jsonpath={.data.ca\.crt}`)
	for name, content := range map[string]string{"token": token, "ca.crt": authority} {
		lab.Command(t, "install", "-D", lab.WriteFile(t, name, content), "/var/run/secrets/kubernetes.io/serviceaccount/"+name)
	}
	return token
}

// importShippedImage gives the kubelet's containerd the result of make image.
func importShippedImage(t *testing.T) {
	t.Helper()
	docker := lab.StartDocker(t)
	buildShippedImage(t)
	archive := filepath.Join(t.TempDir(), "image.tar")
	lab.Docker(t, "save", "--output", archive, "container_exporter:"+shippedVersion(t))
	docker.Stop(t)
	lab.Ctr{Namespace: "k8s.io"}.Command(t, "images", "import", archive)
}

func testDaemonSetSeesAll(t *testing.T) {
	awaitPrivateAppWritten(t)
	exporter := awaitShippedPod(t, "node")
	app := lab.Labels{"namespace": "default", "pod": "web-0", "container": "app"}
	awaitPrivateApp(t, exporter, app)
	exporter.Await(t, "container_volume_size_bytes", lab.Labels{"pod": "web-0", "mountpoint": "/scratch"}, lab.Is(4<<20))
	exporter.Await(t, "container_exporter_runtime_up", lab.Labels{"runtime": "kubernetes"}, lab.Is(1))

	flags := append(shippedChoiceOfSeries(t), "--label-mode=kubelet", "--kubeconfig", os.Getenv("KUBECONFIG"), "--node-name=node01")
	bare := lab.StartExporter(t, flags...).Target
	awaitPrivateApp(t, bare, app)
	for _, selector := range []lab.Labels{app, {"pod": "web-0", "container": ""}, {"id": "/"}} {
		awaitSameFamilies(t, exporter, bare, selector)
	}
	exporter.Scrape(t).Expect(t, "container_scrape_error", nil, lab.Is(0))
	log := lab.Command(t, "sh", "-c", "cat /var/log/pods/container-exporter_*/*/*.log")
	if !strings.Contains(log, "Listening") || strings.Contains(log, "CAP_SYSLOG") {
		t.Errorf("it may not read the kernel's log:\n%s", log)
	}
}

// shippedChoiceOfSeries returns the DaemonSet's flags that choose among families and pods' cgroups.
func shippedChoiceOfSeries(t *testing.T) []string {
	t.Helper()
	args := lab.Kubectl(t, "get", "daemonset/container-exporter", shippedNamespace, "--output=jsonpath={.spec.template.spec.containers[0].args[*]}")
	return regexp.MustCompile(`--(metrics\.|(no-)?cgroups\.pods)\S*`).FindAllString(args, -1)
}

func testShippedRBAC(t *testing.T) {
	granted := func(account string) []string {
		var rows []string
		for line := range strings.Lines(lab.Kubectl(t, "auth", "can-i", "--list", shippedNamespace, "--as=system:serviceaccount:container-exporter:"+account)) {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
		return rows
	}
	const reviews = "tokenreviews.authentication.k8s.io [] [] [create], subjectaccessreviews.authorization.k8s.io [] [] [create], "
	for account, want := range map[string]string{
		"container-exporter":                  reviews + "nodes [] [] [list watch], pods [] [] [list watch], events [] [] [list]",
		"container-exporter-unscheduled-pods": reviews + "pods [] [] [list watch]",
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
		`process_cpu_seconds_total{job="container-exporter", instance="node01"}`,
	} {
		if found := prometheus.Await(t, once); len(found) != 1 {
			t.Errorf("want one series of %s, got:\n%v", once, found)
		}
	}
	var wrong []string
	for _, label := range []string{"pod", "namespace", "container"} {
		wrong = append(wrong, `{exported_`+label+`!=""}`, `{id="/", `+label+`!=""}`, `{__name__=~"machine_.+|up", `+label+`!=""}`)
	}
	for _, selector := range append(wrong, `up == 0`, `count(up) != 2`, `{__name__=~"process_.+|go_.+", job="kubelet"}`) {
		if found := prometheus.Query(t, selector); len(found) > 0 {
			t.Errorf("want no %s, got:\n%v", selector, found)
		}
	}
}
