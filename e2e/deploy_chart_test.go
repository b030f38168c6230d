package e2e

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// operatorKinds lets the API server keep the Prometheus Operator's objects.
func operatorKinds() (manifest string) {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		manifest += fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind, strings.ToLower(kind))
	}
	return manifest
}

const withComponents = "--set=serviceMonitor.enabled=true,rules.enabled=true,unscheduledPods.enabled=true"

func helm(t *testing.T, command string, flags ...string) string {
	t.Helper()
	return lab.Command(t, "helm", append([]string{command, "container-exporter", lab.Repo("deploy/helm/container-exporter"), shippedNamespace}, flags...)...)
}

func TestChart(t *testing.T) {
	needRelease(t)
	// The API server reaches the kubelet at the node's address, for exec and port-forward.
	node := lab.Node{Cluster: true, KubeletFlags: "--address=0.0.0.0", Needs: []string{"helm", "prometheus-kubernetes"}}
	lab.Run(t, node, func(t *testing.T) {
		t.Setenv("HOME", t.TempDir())
		kubeletImages.Command(t, "images", "import", "--base-name", shippedImageName, releasedFile(t, "*.oci.tar"))
		lab.KubectlApply(t, shippedFile(t, "deploy/kubernetes/namespace.yaml")+operatorKinds())
		lab.KubectlApply(t, kustomizationPods)
		token := actAsPrometheusPod(t)
		install := func(t *testing.T, flags ...string) *lab.Prometheus {
			t.Helper()
			helm(t, "upgrade", append(flags, "--install", withComponents, "--set=networkPolicy.enabled=true", "--wait", "--timeout="+lab.Patience.String())...)
			return lab.StartPrometheus(t, configOfOperator(t, lab.Command(t, "helm", "get", "manifest", "container-exporter", shippedNamespace)))
		}

		t.Run("the API server accepts each value", testValuesAreAccepted)
		t.Run("self-signed", func(t *testing.T) { testKubernetesLabels(t, install(t)) })
		t.Run("is node-critical", func(t *testing.T) {
			awaitOutput(t, "2000001000", "kubectl", "get", "pods", shippedNamespace, "--selector=app.kubernetes.io/component=node", "--output=jsonpath={.items[0].spec.priority}")
		})
		t.Run("tokens", testTokens)
		t.Run("loopback", testLoopback)

		dir := t.TempDir()
		lab.Command(t, "openssl", "req", "-x509", "-newkey=ed25519", "-nodes", "-subj=/CN=test", "-keyout", dir+"/tls.key", "-out", dir+"/tls.crt",
			"-addext", "subjectAltName=DNS:container-exporter.container-exporter.svc")
		lab.Kubectl(t, "create", "secret", "generic", "own", shippedNamespace, "--from-file="+dir, "--from-file=ca.crt="+dir+"/tls.crt")
		prometheus := install(t, "--set=tls.secretName=own,groups.disk=false,workloadLabels=true,labels.allow={team}", "--set=metrics.allow={lean,process_*,machine_resource_*}")
		t.Run("own certificate, a group off, and the lean list", func(t *testing.T) {
			prometheus.Await(t, "count(up == 1) == 2 unless count(up == 0)")
			testKubernetesLabels(t, prometheus)
			m := awaitShippedPod(t, "node").Scrape(t)
			noError(t, m.CheckAbsent("container_fs_limit_bytes", nil))
			noError(t, m.CheckAbsent("container_memory_mapped_file", nil))
		})

		kubelet, server := lab.Kubelet(t), lab.APIServer(t)
		// The replica goes and returns beside other subtests, which saves waiting for Prometheus' discovery twice.
		const replicasAlerts = `ALERTS{instance="unscheduled-pods", alertname=~".*Exporter.*", alertstate="firing"}`
		scaleReplica(t, "0")
		t.Run("the node registers anew", func(t *testing.T) { testLostResource(t, kubelet, prometheus) })
		t.Run("a missing replica alerts once", func(t *testing.T) {
			prometheus.Await(t, `ALERTS{alertname="UnscheduledPodsExporterGone", alertstate="firing"} and on () count(`+replicasAlerts+`) == 1`)
			awaitOutput(t, "", "kubectl", "get", "pods", shippedNamespace, "--selector=app.kubernetes.io/component=unscheduled-pods", "--output=name")
		})
		scaleReplica(t, "1")
		t.Run("a refused pod alerts", func(t *testing.T) {
			clusterPod{name: "refused", spec: "nodeName: " + clusterNode, container: "resources: {requests: {cpu: 1000}}"}.create(t)
			prometheus.Await(t, `ALERTS{alertname="PodTerminated", alertstate="firing", pod="refused", reason="OutOfcpu"}`)
		})
		t.Run("a missing exporter alerts", func(t *testing.T) {
			const gone = `ALERTS{alertname="ContainerExporterGone", alertstate="firing", node="node01"}`
			if early := prometheus.Query(t, gone); len(early) > 0 {
				t.Errorf("it is still there: %v", early)
			}
			lab.Kubectl(t, "delete", "daemonset", "container-exporter", shippedNamespace)
			prometheus.Await(t, gone)
		})
		t.Run("the replica's return ends its alert", func(t *testing.T) {
			prometheus.Await(t, `up{instance="unscheduled-pods"} == 1 unless on () `+replicasAlerts)
		})
		// It comes last, as Prometheus' discovery is slow to recover from it.
		t.Run("an allowed client outlasts the API server", func(t *testing.T) {
			exporter, stranger := string(awaitShippedPod(t, "unscheduled-pods")), lab.Kubectl(t, "create", "token", "default")
			server.Kill(t)
			expectAnswer(t, exporter, token, "")
			expectAnswer(t, exporter, stranger, "503")
		})
	})
}

// expectAnswer takes the HTTP status of a refusal, or "" for a success.
func expectAnswer(t *testing.T, url, token, status string) {
	t.Helper()
	if _, err := lab.GetAs(url, token); (err == nil) != (status == "") || err != nil && !strings.Contains(err.Error(), ": "+status+" ") {
		t.Errorf("%s: got %v, want %s", url, err, cmp.Or(status, "200"))
	}
}

func testTokens(t *testing.T) {
	powerless := lab.Kubectl(t, "create", "token", "default")
	for _, component := range []string{"node", "unscheduled-pods"} {
		root := strings.TrimSuffix(string(awaitShippedPod(t, component)), "/metrics")
		for _, route := range []string{"/", "/status", "/metrics", "/metrics/cadvisor"} {
			expectAnswer(t, root+route, "", "401")
			expectAnswer(t, root+route, "made-up", "401")
			expectAnswer(t, root+route, powerless, "403")
			expectAnswer(t, root+route, lab.AdminToken(), "")
		}
		expectAnswer(t, root+"/healthz", "", "")
	}
}

func testLoopback(t *testing.T) {
	// It exits with 1 if this machine's disk is past a watermark.
	if status, err := lab.Try("kubectl", "exec", shippedNamespace, "daemonset/container-exporter", "--", "container_exporter", "status"); !strings.Contains(status, "default/web-0/app") {
		t.Errorf("status prints %s\n%v", status, err)
	}
	address := lab.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	lab.Start(t, "kubectl", "port-forward", shippedNamespace, "daemonset/container-exporter", port+":8080").AwaitReady(t, func() error {
		_, err := lab.GetAs("https://"+address+"/", "")
		return err
	})
}

func scaleReplica(t *testing.T, replicas string) {
	t.Helper()
	lab.Kubectl(t, "scale", "deployment/container-exporter-unscheduled-pods", shippedNamespace, "--replicas="+replicas)
}

func testLostResource(t *testing.T, kubelet *lab.Daemon, prometheus *lab.Prometheus) {
	const dongle, alert = "example.com/dongle", `ALERTS{alertname="CountedResourceOvercommitted", alertstate="firing"}`
	resource := func(args ...string) string {
		return lab.Command(t, lab.Binary(t), slices.Concat([]string{"resource"}, args, []string{"--context=lab"})...)
	}
	set := []string{"set", dongle + "=2", "--selector=kubernetes.io/os=linux"}
	resource(set...)
	for _, name := range []string{"holder-a", "holder-b"} {
		clusterPod{name: name, container: wanting(dongle, 1)}.create(t)
		awaitPod(t, name, ".status.phase", "Running")
	}

	lab.Kubectl(t, "delete", "node", clusterNode)
	kubelet.Restart(t)
	prometheus.Await(t, alert)
	awaitShippedPod(t, "node").Until(t, func(m lab.Metrics) error { return checkCounts(m, dongle, 0, 2) })

	lab.Kubectl(t, "wait", "node/"+clusterNode, "--for=create", "--timeout="+lab.Patience.String())
	resource(set...)
	prometheus.Await(t, "machine_resource_allocatable == 2 unless on () "+alert)
	type row struct {
		Node, Name          string
		Capacity, Requested int
	}
	if rows := decodeShipped[[]row](t, resource("list", "--output=json")); !slices.Equal(rows, []row{{clusterNode, dongle, 2, 2}}) {
		t.Errorf("resource list gives %+v", rows)
	}
}
