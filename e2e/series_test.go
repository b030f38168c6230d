package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestSeriesOfACluster(t *testing.T) {
	lab.Run(t, workloadsNode, func(t *testing.T) {
		prometheus := startScrapedWorkloads(t, "")
		t.Run("stored series", func(t *testing.T) { testStoredSeries(t, prometheus) })
		t.Run("our dashboard", func(t *testing.T) { testDashboardKeepsItsAnswers(t, prometheus) })
		t.Run("the manual's queries", func(t *testing.T) { testQueriesOfTheManual(t, prometheus) })
		t.Run("workloads", func(t *testing.T) { testWorkloads(t, prometheus) })
		t.Run("one set of labels", func(t *testing.T) { testOneSetOfLabels(t, prometheus) })
	})
}

func testStoredSeries(t *testing.T, prometheus *lab.Prometheus) {
	// What is measured in the background comes late on a busy machine. It counts as if it were there.
	pending := func(from source) (count int) {
		for family, subjects := range map[string]string{
			"container_fs_usage_bytes":       `container!=""`,
			"container_log_size_bytes":       `container!=""`,
			"container_sockets":              `container!="", cluster!="lean"`,
			"container_volume_content_bytes": `container="app", pod=~"order-api-.*"`,
		} {
			count += len(prometheus.Query(t, fmt.Sprintf(`container_memory_rss{cluster=%q, %s} unless on (cluster, id) %s`, from, subjects, family)))
		}
		return count
	}
	stored := func(from source) float64 {
		return prometheus.Query(t, `scrape_samples_post_metric_relabeling{job="cadvisor"}`).Value(t, "", lab.Labels{"cluster": string(from)})
	}
	baseline := stored(stackKubelet)
	t.Logf("kube-prometheus-stack stores %.0f of the kubelet's %.0f series", baseline, stored(wholeKubelet))
	for from, limit := range map[source]float64{chartDefaults: 100, chartLean: 50} {
		count := float64(pending(from))
		count += stored(from)
		share := 100 * count / baseline
		t.Logf("%s has %.0f series, which is %.0f%% of that", from, count, share)
		if share > limit {
			t.Errorf("%s is over %.0f%%", from, limit)
		}
	}
}

func testDashboardKeepsItsAnswers(t *testing.T, prometheus *lab.Prometheus) {
	answered := 0
	for _, query := range queriesOfDashboard(t, shippedFile(t, "deploy/grafana/dashboard.json")) {
		of := func(from source) string {
			return strings.NewReplacer("$instance", string(from), "$namespace", ".*", "$project", ".*", "$__rate_interval", "1m").Replace(query)
		}
		if len(prometheus.Query(t, of(wholeExporter))) == 0 {
			continue
		}
		answered++
		for _, from := range []source{chartDefaults, chartLean} {
			// What the whole exporter showed may have ended since.
			prometheus.Await(t, fmt.Sprintf("count(%s) or absent(%s)", of(from), of(wholeExporter)))
		}
	}
	if answered < 20 {
		t.Errorf("only %d of its queries have an answer", answered)
	}
}

// queriesOfDashboard returns those of its panels that are in no collapsed row.
func queriesOfDashboard(t *testing.T, text string) (queries []string) {
	t.Helper()
	dashboard := decodeShipped[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, text)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func testQueriesOfTheManual(t *testing.T, prometheus *lab.Prometheus) {
	blocks := regexp.MustCompile("(?s)```promql\n(.*?)```").FindAllStringSubmatch(shippedFile(t, "docs/workloads.md"), -1)
	if len(blocks) == 0 {
		t.Error("the manual has no query")
	}
	for _, block := range blocks {
		if answer := prometheus.Await(t, strings.ReplaceAll(block[1], "{", `{cluster="lean", `)); len(answer) < 2 {
			t.Errorf("want several rows of %s, got %v", block[1], answer)
		}
	}
}

func testWorkloads(t *testing.T, prometheus *lab.Prometheus) {
	for _, from := range []source{wholeExporter, chartLean} {
		got := map[string]int{}
		const pods = `count by (workload_type, workload) (group by (workload_type, workload, pod) ({cluster=%q, pod!=""}))`
		for _, row := range prometheus.Query(t, fmt.Sprintf(pods, from)) {
			got[row.Labels["workload_type"]+"/"+row.Labels["workload"]] = int(row.Value)
		}
		if !maps.Equal(got, workloadPods) {
			t.Errorf("%s has the pods %v, want %v", from, got, workloadPods)
		}
	}
	noError(t, prometheus.Query(t, `{cluster="defaults", workload!=""}`).CheckAbsent("", nil))
}

// testOneSetOfLabels looks at all that Prometheus has stored, from before each pod's start until after some have changed.
func testOneSetOfLabels(t *testing.T, prometheus *lab.Prometheus) {
	lab.Kubectl(t, "delete", "statefulset", "db", "--cascade=orphan")
	lab.Kubectl(t, "delete", "deployment", "order-api")
	prometheus.Await(t, `absent(container_cpu_usage_seconds_total{cluster=~"exporter|lean", pod=~"order-api.*"})`)
	const ever = `last_over_time({cluster=~"exporter|lean", %s}[1h])`
	for _, wrong := range []string{`pod!="", workload=""`, `pod=~"db-.*", workload_type!="statefulset"`} {
		noError(t, prometheus.Query(t, fmt.Sprintf(ever, wrong)).CheckAbsent("", nil))
	}

	later := lab.StartExporter(t, append(clusterFlags(), "--label-mode=kubelet", "--kube.workload-labels")...)
	later.Until(t, func(m lab.Metrics) error {
		noError(t, m.Where(func(s lab.Series) bool { return s.Labels["pod"] != "" }).CheckAbsent("", lab.Labels{"workload": ""}))
		return m.Check("container_start_time_seconds", lab.Labels{"workload": "agent", "container": "app"}, lab.Present())
	})
	if status, _ := lab.Try(lab.Binary(t), "status", later.Address); !strings.Contains(status, "default/deployment/web") {
		t.Errorf("status does not group by workload:\n%s", status)
	}
}
