package e2e

// A node of 30 pods with every kind of workload, scraped in each of the ways that the manual compares.

import (
	"fmt"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// source is one way to scrape the node. It is the job's name in Prometheus, and its labels cluster and instance.
type source string

const (
	// wholeKubelet is all of the kubelet's cAdvisor, and stackKubelet what kube-prometheus-stack keeps of it.
	wholeKubelet source = "kubelet"
	stackKubelet source = "stack"
	// wholeExporter runs beside the kubelet, and has pods' own cgroups and the labels of workloads.
	wholeExporter source = "exporter"
	// chartDefaults and chartLean are releases of the chart. The second has the labels of workloads.
	chartDefaults source = "defaults"
	chartLean     source = "lean"
)

var sources = []source{wholeKubelet, stackKubelet, wholeExporter, chartDefaults, chartLean}

// workloadsNode has a kubelet whose cAdvisor is quick to give a rate.
var workloadsNode = lab.Node{Cluster: true, KubeletFlags: "--housekeeping-interval=2s", Needs: []string{"helm", "prometheus"}}

// workloadPods counts the node's pods, by "workload_type/workload".
var workloadPods = map[string]int{
	"deployment/web": 14, "deployment/order-api": 6, "statefulset/db": 3, "daemonset/agent": 1, "replicaset/cache-5d8f7c9b64": 1,
	"job/backup": 1, "barepod/busy": 1, "staticpod/proxy-" + clusterNode: 1,
	"daemonset/" + string(chartDefaults): 1, "daemonset/" + string(chartLean): 1,
}

// stackDrops has the series that kube-prometheus-stack 88.5 does not store of the kubelet's cAdvisor.
var stackDrops = func() (rules string) {
	for _, drop := range []struct{ labels, values string }{
		{"__name__", "container_spec.*"},
		{"__name__", "container_cpu_(user_seconds_total|system_seconds_total|cfs_throttled_seconds_total|load_average_10s)"},
		{"__name__", "container_memory_(swap|mapped_file)"},
		{"__name__", "container_(threads_max|tasks_state|file_descriptors)"},
		{"__name__", "container_fs_((reads|writes)_merged_total|sector_(reads|writes)_total|io_current|io_time_(weighted_)?seconds_total)"},
		{"__name__, scope", "container_memory_failures_total;hierarchy"},
		{"__name__, interface", "container_network_.*;(cali|cilium|cni|lxc|nodelocaldns|tunl).*"},
		{"id, pod", ".+;"},
	} {
		rules += fmt.Sprintf("{action: drop, source_labels: [%s], regex: %q}, ", drop.labels, drop.values)
	}
	return rules
}()

// startScrapedWorkloads starts the exporters and Prometheus before the pods, and returns when each exporter
// has all of those. moreConfig follows the list of scrape jobs.
func startScrapedWorkloads(t *testing.T, moreConfig string) *lab.Prometheus {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	importProgram(t, shippedImageName+":"+shippedVersion(t), lab.Binary(t), "bin/container_exporter")
	lab.KubectlApply(t, shippedFile(t, "deploy/kubernetes/namespace.yaml"))
	local := lab.StartExporter(t, append(clusterFlags(), "--label-mode=kubelet", "--kube.workload-labels")...)
	jobs := scrapeJob(wholeKubelet, lab.KubeletCadvisor, "") + scrapeJob(stackKubelet, lab.KubeletCadvisor, stackDrops) +
		scrapeJob(wholeExporter, local.Target, "") +
		scrapeJob(chartDefaults, installRelease(t, chartDefaults), "") +
		scrapeJob(chartLean, installRelease(t, chartLean, "--set=metrics.allow={lean},workloadLabels=true,labels.allow={team}"), "")
	prometheus := lab.StartPrometheus(t, lab.WriteFile(t, "prometheus.yml",
		"global: {scrape_interval: 2s, evaluation_interval: 2s}\nscrape_configs:\n"+jobs+moreConfig))
	prometheus.Await(t, fmt.Sprintf(`sum(up{job="cadvisor"}) == %d`, len(sources)))

	createWorkloads(t)
	pods := 0
	for _, count := range workloadPods {
		pods += count
	}
	const podsWithRate = `count by (cluster) (group by (cluster, pod) (rate(container_cpu_usage_seconds_total{container!=""}[1m])))`
	for _, from := range sources {
		lab.Eventually(t, func() error {
			return prometheus.Query(t, podsWithRate).Check("", lab.Labels{"cluster": string(from)}, lab.Is(float64(pods)))
		})
	}
	return prometheus
}

// scrapeJob labels the target as kubernetes-mixin expects by default. With the kubelet's timestamps, series would outlast their containers.
func scrapeJob(from source, target lab.Target, metricRelabelings string) string {
	scheme, rest, _ := strings.Cut(string(target), "://")
	address, path, _ := strings.Cut(rest, "/")
	return fmt.Sprintf(`- job_name: %[1]s
  honor_timestamps: false
  scheme: %[2]s
  metrics_path: /%[4]s
  authorization: {credentials: %[5]q}
  tls_config: {insecure_skip_verify: true}
  static_configs: [{targets: [%[3]q], labels: {job: cadvisor, cluster: %[1]s, instance: %[1]s, node: %[6]s}}]
  metric_relabel_configs: [%[7]s]
`, from, scheme, address, path, lab.AdminToken(), clusterNode, metricRelabelings)
}

func installRelease(t *testing.T, name source, flags ...string) lab.Target {
	t.Helper()
	lab.Command(t, "helm", append(flags, "install", string(name), lab.Repo("deploy/helm/container-exporter"), shippedNamespace)...)
	return awaitPodOf(t, "app.kubernetes.io/instance="+string(name))
}

func createWorkloads(t *testing.T) {
	t.Helper()
	const limits = "resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {cpu: 500m, memory: 64Mi}}"
	container := func(name, script, more string) string {
		return fmt.Sprintf("{name: %s, image: %q, command: [sh, -c, %q], %s}", name, lab.Image, script, more)
	}
	const idle = "echo started; exec sleep 3600"
	plain := "containers: [" + container("app", idle, limits) + "]"
	withSidecar := fmt.Sprintf("volumes: [{name: data, emptyDir: {}}], containers: [%s, %s]",
		container("app", idle, limits+", volumeMounts: [{name: data, mountPath: /data}]"), container("proxy", idle, limits))
	afterInit := "restartPolicy: Never, initContainers: [" + container("prepare", "sleep 1", "") + "], " + plain
	throttled := "containers: [" + container("app", "while :; do :; done", "resources: {limits: {cpu: 10m, memory: 64Mi}}") + "]"

	replicated := func(kind, name, team, spec string) string {
		replicas := fmt.Sprintf("replicas: %d,", workloadPods[strings.ToLower(kind)+"/"+name])
		if kind == "DaemonSet" {
			replicas = ""
		}
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}},
			template: {metadata: {labels: {app: %[2]s, team: %[4]s}}, spec: {terminationGracePeriodSeconds: 0, %[5]s}}}}`, kind, name, replicas, team, spec)
	}
	pod := func(name, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default}, spec: {%s}}", name, spec)
	}
	// Without a leading ---, a manifest in flow style is taken for JSON.
	lab.KubectlApply(t, "---\n"+strings.Join([]string{
		replicated("Deployment", "web", "shop", plain),
		replicated("Deployment", "order-api", "shop", withSidecar),
		replicated("StatefulSet", "db", "data", plain),
		replicated("DaemonSet", "agent", "platform", plain),
		replicated("ReplicaSet", "cache-5d8f7c9b64", "data", plain),
		"{apiVersion: batch/v1, kind: Job, metadata: {name: backup}, spec: {template: {spec: {" + afterInit + "}}}}",
		pod("busy", throttled),
	}, "\n---\n"))
	lab.Command(t, "cp", lab.WriteFile(t, "proxy.yaml", "---\n"+pod("proxy", plain)), lab.StaticPodDir)
}
