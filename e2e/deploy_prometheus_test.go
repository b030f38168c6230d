package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestAlertRules(t *testing.T) {
	lab.Need(t, "promtool")
	checkWithPromtool(t)
}

func checkWithPromtool(t *testing.T) {
	lab.Command(t, "promtool", "check", "config", lab.Repo("deploy/prometheus/prometheus.yml")) // And the rules that it names.
	cases, err := filepath.Glob(lab.Repo("deploy/prometheus/tests/*.yml"))
	if err != nil {
		t.Fatal(err)
	}
	lab.Command(t, "promtool", append([]string{"test", "rules"}, cases...)...)
}

func TestShippedPrometheus(t *testing.T) {
	lab.Run(t, lab.Node{Pods: 2}, func(t *testing.T) {
		lab.StartDocker(t)
		startDashboardSubjects(t)
		modes := map[string]string{}
		for _, mode := range []string{"raw", "kubelet", "compose"} {
			modes[mode] = lab.StartExporter(t, "--label-mode="+mode, "--resource=slots=2", "--collector.peaks", "--collector.tcp", "--collector.cpuLoad").Address
		}
		prometheus := lab.StartPrometheus(t, shippedPrometheusConfig(t, "prometheus.yml",
			`"localhost:8080"`, fmt.Sprintf("%q, %q, %q", modes["raw"], modes["kubelet"], modes["compose"])))
		prometheus.Await(t, `count(container_last_seen{name="crashed"}) == 3`)
		endContainersInEachWay(t)

		for mode, instance := range modes {
			t.Run(mode, func(t *testing.T) {
				t.Run("dashboard", func(t *testing.T) { testDashboardQueries(t, prometheus, mode, instance) })
				t.Run("alerts", func(t *testing.T) { testLiveAlerts(t, prometheus, instance) })
			})
		}
		t.Run("two exporters on one node are noticed", func(t *testing.T) {
			prometheus.Await(t, `ALERTS{alertname="ContainerMetricsDuplicated"}`)
		})
		t.Run("every rule evaluates", func(t *testing.T) {
			noError(t, checkRulesHealthy(t, prometheus))
		})
	})
}

// TestPrometheus3 runs the shipped files as they are, with their own address and intervals.
func TestPrometheus3(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest}, func(t *testing.T) {
		t.Run("promtool", checkWithPromtool)

		const address = "localhost:8080"
		lab.StartDocker(t)
		exporter := lab.StartExporterCmd(t, address, exec.Command(lab.Binary(t)))
		lab.DockerRun(t, "web", []string{"--memory=64m", `--label=com.example/note=say "hi" ☃`})
		lab.DockerRun(t, "crashed", nil, "sh", "-c", "exit 3")
		exporter.Await(t, "container_exit_code", lab.Labels{"name": "crashed"}, lab.Is(3))
		prometheus := lab.StartPrometheus(t, lab.Repo("deploy/prometheus/prometheus.yml"))
		if build, err := lab.Get(prometheus.URL + "/api/v1/status/buildinfo"); err != nil || !strings.Contains(build, `"version":"3.`) {
			t.Fatalf("this is not Prometheus 3 (%v): %s", err, build)
		}

		t.Run("every family is stored under its name", func(t *testing.T) {
			prometheus.Await(t, `up{job="container_exporter"} == 1`)
			prometheus.Await(t, `container_spec_memory_limit_bytes{name="web"}`).
				Expect(t, "", lab.Labels{"image": lab.Image, "container_label_com_example_note": `say "hi" ☃`}, lab.Is(64<<20))
			lab.Eventually(t, func() error {
				if lost := namesOnlyIn(exporter.Scrape(t).Names(), prometheus.Query(t, `{job="container_exporter"}`).Names()); len(lost) > 0 {
					return fmt.Errorf("only the exporter has %v", lost)
				}
				return nil
			})
		})
		t.Run("the rules evaluate, and notice a failure", func(t *testing.T) {
			prometheus.Await(t, `ALERTS{alertname="ContainerFailed", name="crashed"}`)
			lab.Eventually(t, func() error { return checkRulesHealthy(t, prometheus) })
		})
	})
}

func checkRulesHealthy(t *testing.T, prometheus *lab.Prometheus) error {
	t.Helper()
	rules, err := lab.Get(prometheus.URL + "/api/v1/rules")
	if got, want := strings.Count(rules, `"health":"ok"`), strings.Count(shippedFile(t, "deploy/prometheus/rules.yml"), " expr: "); err == nil && got != want {
		return fmt.Errorf("%d of %d rules are healthy:\n%s", got, want, rules)
	}
	return err
}

// startDashboardSubjects gives each panel and several alerts something to show.
func startDashboardSubjects(t *testing.T) {
	t.Helper()
	_, withDisk := emptyDisk(t)
	lab.DockerRun(t, "busy", append(withDisk, "--cpus=0.05", "--memory=64m", "--label=slots=2", "--label=com.docker.compose.project=shop", "--volume=kept:/kept"), "sh", "-c",
		"dd if=/dev/zero of=/disk/file bs=4k count=4 oflag=direct; while :; do :; done")
	lab.DockerRun(t, "full", []string{"--tmpfs=/data:size=1m"}, "sh", "-c", "dd if=/dev/zero of=/data/file; exec sleep 3600")
	lab.DockerRun(t, "hungry", []string{"--memory=16m", "--memory-swap=16m"}, "sh", "-c", "dd if=/dev/zero of=/dev/null bs=64M count=1; exec sleep 3600")
	const onCue = `until rm /tmp/end 2>/dev/null; do sleep 0.2; done; exit $0`
	lab.DockerRun(t, "crashed", nil, "sh", "-c", onCue, "3")
	lab.DockerRun(t, "completed", nil, "sh", "-c", onCue, "0")
	lab.DockerRun(t, "restarted", []string{"--restart=always"}, "sh", "-c", onCue, "3")
	lab.DockerRun(t, "stopped", nil)
	lab.DockerRun(t, "replaced", nil)
}

// endContainersInEachWay ends "crashed" last, so the others have been gone as long as it has.
func endContainersInEachWay(t *testing.T) {
	t.Helper()
	lab.Command(t, "rm", lab.StaticPodDir+"/app-1.yaml")
	lab.Docker(t, "stop", "--time=0", "stopped")
	lab.Docker(t, "rm", "--force", "replaced")
	lab.DockerRun(t, "replaced", nil)
	cue := lab.WriteFile(t, "end", "")
	lab.Docker(t, "cp", cue, "completed:/tmp")
	lab.Docker(t, "cp", cue, "restarted:/tmp")
	awaitOutput(t, "2", "sh", "-c", "ctr --namespace=k8s.io tasks list | grep -c RUNNING")
	lab.Docker(t, "cp", cue, "crashed:/tmp")
}

func testDashboardQueries(t *testing.T, prometheus *lab.Prometheus, mode, instance string) {
	dashboard := decodeShipped[struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}](t, shippedFile(t, "deploy/grafana/dashboard.json"))
	variables := strings.NewReplacer("$instance", instance, "$namespace", ".*", "$project", ".*", "$__rate_interval", "1m")

	labelValues := regexp.MustCompile(`^(?:label_values\((.+), \w+|query_result\((.+))\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			prometheus.Await(t, labelValues.ReplaceAllString(variables.Replace(variable.Query), "$1$2"))
		}
	}
	shown := map[string]lab.Metrics{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if mode == "kubelet" && strings.Contains(panel.Title, "by project") {
				continue
			}
			shown[panel.Title] = prometheus.Await(t, variables.Replace(target.Expr))
			if panel.Title == "What fills the disks" {
				checkDiskSpacePanel(t, prometheus, instance, variables.Replace(target.Expr))
			}
			if panel.Title == "Memory working set" && mode != "kubelet" {
				if got := prometheus.Await(t, variables.Replace(strings.ReplaceAll(target.Expr, "$project", "shop"))).LabelValues("name"); !slices.Equal(got, []string{"busy"}) {
					t.Errorf("the project shop has %v", got)
				}
			}
		}
	}
	if got := shown["Memory by project"]; mode != "kubelet" && (len(got) != 1 || got[0].Labels["project"] != "shop") {
		t.Errorf("the projects are %v", got)
	}
	if mode != "compose" {
		shown["Memory without caches, against its limit"].Expect(t, "", lab.Labels{"name": "team-0/app-0-node01/app"}, lab.Between(0, 1))
		shown["Received"].Expect(t, "", lab.Labels{"name": "team-0/app-0-node01"}, lab.Present())
	}
	shown["Fullest volume"].Expect(t, "", lab.Labels{"name": "full"}, lab.Is(1))
	shown["Holders"].Expect(t, "", lab.Labels{"name": "busy", "resource": "slots"}, lab.Is(2))
}

// checkDiskSpacePanel has both sides of the sum in one query, so that they are of one scrape.
func checkDiskSpacePanel(t *testing.T, prometheus *lab.Prometheus, instance, expr string) {
	prometheus.Await(t, fmt.Sprintf(`sum(%s) == sum(container_fs_usage_bytes{instance=%q, id="/"})`, expr, instance))
	rows := prometheus.Await(t, expr)
	rows.Expect(t, "", lab.Labels{"runtime": "docker", "kind": "images", "in_use": "true"}, lab.AtLeast(1))
	noError(t, rows.CheckAbsent("", lab.Labels{"kind": "build_cache", "in_use": "false"})) // It is 0.
}

func testLiveAlerts(t *testing.T, prometheus *lab.Prometheus, instance string) {
	for _, alert := range []string{
		`alertname="ContainerOOMKilled", name="hungry", alertstate="firing"`,
		`alertname="ContainerCPUThrottled", name="busy"`,
		`alertname="ContainerFailed", name="crashed"`,
		`alertname="ContainerDiskWatermarkHigh"`,
		`alertname="CountedResourceExhausted", resource="slots"`,
	} {
		prometheus.Await(t, fmt.Sprintf("ALERTS{%s, instance=%q}", alert, instance))
	}
	lab.Eventually(t, func() error { // One that is restarted is pending while it is down.
		failed := prometheus.Query(t, fmt.Sprintf(`ALERTS{alertname="ContainerFailed", instance=%q}`, instance))
		if !slices.Equal(failed.LabelValues("name"), []string{"crashed"}) {
			return fmt.Errorf("want only crashed to have failed, got:\n%v", failed)
		}
		return nil
	})
}
