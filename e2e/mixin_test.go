//go:build bench

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestMixin is what `make test-mixin` runs. Each source is a cluster of its own, with the same kube-state-metrics.
func TestMixin(t *testing.T) {
	mixin, stateMetrics := lab.Given(t, "MIXIN"), lab.Given(t, "KUBE_STATE_METRICS")
	lab.Run(t, workloadsNode, func(t *testing.T) {
		rules := []string{filepath.Join(mixin, "prometheus_rules.yaml"), filepath.Join(mixin, "prometheus_alerts.yaml")}
		prometheus := startScrapedWorkloads(t, stateMetricsJob(t, stateMetrics)+fmt.Sprintf("rule_files: [%q]\n", rules[0]))
		t.Run("stored series", func(t *testing.T) { testStoredSeries(t, prometheus) })

		writeToDisk(t, "busy")
		prometheus.Await(t, fmt.Sprintf(`count(container_fs_writes_total{pod="busy", container="app"} > 0) == %d`, len(sources)))
		writeToDisk(t, "busy") // A rate needs a second value.
		t.Run("queries", func(t *testing.T) {
			queries := queriesOfMixin(t, mixin, rules)
			t.Logf("%d distinct queries use cAdvisor's series", len(queries))
			lab.Eventually(t, func() (err error) {
				for _, query := range queries {
					err = errors.Join(err, checkSameRows(t, prometheus, query))
				}
				return err
			})
		})
		t.Run("workloads", func(t *testing.T) {
			const ours, theirs = `container_start_time_seconds{cluster="lean", pod!=""}`, `namespace_workload_pod:kube_pod_owner:relabel{cluster="lean"}`
			const unless = "%s unless on (namespace, pod, workload, workload_type) %s"
			prometheus.Await(t, theirs)
			noError(t, prometheus.Query(t, fmt.Sprintf(unless, ours, theirs)).CheckAbsent("", nil))
			noError(t, prometheus.Query(t, fmt.Sprintf(unless, theirs, ours)).CheckAbsent("", nil))
		})
	})
}

func stateMetricsJob(t *testing.T, program string) string {
	t.Helper()
	address := lab.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	_, ownPort, _ := net.SplitHostPort(lab.FreeAddress(t))
	lab.Start(t, program, "--kubeconfig="+os.Getenv("KUBECONFIG"), "--host="+host, "--port="+port, "--telemetry-host="+host, "--telemetry-port="+ownPort)
	job := "- job_name: kube-state-metrics\n  static_configs:\n"
	for _, from := range []source{wholeKubelet, chartDefaults, chartLean} {
		job += fmt.Sprintf("  - {targets: [%q], labels: {cluster: %s}}\n", address, from)
	}
	return job
}

// writeToDisk gives a pod's container I/O. Cgroup v1 counts that only on a disk with a limit.
func writeToDisk(t *testing.T, pod string) {
	t.Helper()
	id := strings.TrimPrefix(podField(t, pod, ".status.containerStatuses[0].containerID"), "containerd://")
	limits, err := filepath.Glob("/sys/fs/cgroup/blkio/kubepods/*/*/" + id + "/blkio.throttle.write_bps_device")
	noError(t, err)
	for _, limit := range limits {
		disk := lab.Command(t, "findmnt", "--noheadings", "--raw", "--output=MAJ:MIN", "--target=/var/lib/containerd")
		noError(t, os.WriteFile(limit, []byte(disk+" 100000000000"), 0))
	}
	kubeletImages.Command(t, "tasks", "exec", "--exec-id=traffic", id, "sh", "-c", diskTraffic)
}

// usesCadvisor matches cAdvisor's families, and the rules that record them.
var usesCadvisor = regexp.MustCompile(`\bcontainer_(cpu|memory|network|fs)_`)

func queriesOfMixin(t *testing.T, mixin string, ruleFiles []string) (queries []string) {
	t.Helper()
	dashboards, err := filepath.Glob(filepath.Join(mixin, "dashboards_out", "*.json"))
	noError(t, err)
	for _, file := range slices.Concat(dashboards, ruleFiles) {
		text, err := os.ReadFile(file)
		noError(t, err)
		queries = append(queries, queriesOfDashboard(t, string(text))...)
		rules := decodeShipped[struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}](t, string(text))
		for _, group := range rules.Groups {
			for _, rule := range group.Rules {
				queries = append(queries, rule.Expr)
			}
		}
	}
	queries = slices.DeleteFunc(queries, func(query string) bool { return !usesCadvisor.MatchString(query) })
	if len(queries) == 0 {
		t.Fatalf("%s has no query of cAdvisor's series", mixin)
	}
	return slices.Compact(slices.Sorted(slices.Values(queries)))
}

// checkSameRows wants an answer from the kubelet, and the same rows from each release of the chart.
func checkSameRows(t *testing.T, prometheus *lab.Prometheus, query string) error {
	t.Helper()
	want := rowsOf(t, prometheus, query, wholeKubelet)
	if len(want) == 0 {
		return fmt.Errorf("the kubelet has no answer to %s", query)
	}
	for _, from := range []source{chartDefaults, chartLean} {
		if got := rowsOf(t, prometheus, query, from); !slices.Equal(got, want) {
			return fmt.Errorf("%s\nonly %s has the rows %v, and only the kubelet %v", query, from, namesOnlyIn(got, want), namesOnlyIn(want, got))
		}
	}
	return nil
}

// rowsOf returns the labels by which the mixin's panels and alerts tell rows apart.
func rowsOf(t *testing.T, prometheus *lab.Prometheus, query string, from source) (rows []string) {
	t.Helper()
	query = strings.NewReplacer("$cluster", string(from), "$namespace", "default", "$pod", "busy", "$workload", "web", "$type", "deployment",
		"$node", clusterNode, "$instance", clusterNode, "$__rate_interval", "10m").Replace(query)
	answer := prometheus.Query(t, query)
	isByContainer := len(answer.LabelValues("container")) > 0
	for _, series := range answer {
		label := series.Labels
		switch {
		case label["cluster"] != "" && label["cluster"] != string(from):
		case isByContainer && label["container"] == "": // It is a sandbox's own row.
		case series.Value == 0 && strings.Contains(query, "container_fs_"): // On v1 only cAdvisor has zeros for I/O that was not counted.
		default:
			rows = append(rows, lab.Labels{"namespace": label["namespace"], "pod": label["pod"], "container": label["container"], "node": label["node"]}.String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(rows)))
}
