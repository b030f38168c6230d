package e2e

import (
	"fmt"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestChartRefusesMistakes(t *testing.T) {
	lab.Need(t, "helm")
	for mistake, want := range map[string]string{
		"groups.diskio=false":                      "diskio",
		"resources.limit.memory=1Gi":               "limit",
		"labelmode=raw":                            "labelmode",
		"diskWatermarks.low=95%":                   "diskWatermarks.low (95%) is above diskWatermarks.high (90%)",
		"tls.serverName=exporter.example.test":     "set tls.secretName too",
		"serviceMonitor.interval=30sec":            "interval",
		"image.digest=abc":                         "digest",
		"fullnameOverride=Exporter":                "fullnameOverride",
		"updateStrategy.type=Recreate":             "OnDelete",
		"affinity.nodeaffinity.a=b":                "nodeaffinity",
		"serviceAccount.create=false":              "set serviceAccount.name",
		"rules.disabled.ContainerOomKilled=true":   "rules.disabled.ContainerOomKilled is no alert of this chart; it has ContainerCPUThrottled, ",
		"rules.additionalRuleLabels.on-call=ops":   "on-call",
		"serviceMonitor.authorization.type=Bearer": "credentials",

		"image.repository=example.test:5000/exporter:1":                                "move that to image.tag",
		"global.imageRegistry=https://example.test":                                    "has no scheme",
		"image.tag=1@" + someDigest + ",image.digest=" + someDigest:                    "both have a digest",
		"serviceMonitor.relabelings[0].target_label=a":                                 "target_label",
		"serviceMonitor.interval=1m,serviceMonitor.scrapeTimeout=1m1s":                 "serviceMonitor.scrapeTimeout (1m1s) is above serviceMonitor.interval (1m)",
		"serviceMonitor.tokenSecret.create=true,serviceMonitor.bearerTokenFile=/token": "set only one of",
		// An upgrade with --reuse-values from a chart that lacked this value gives the same.
		"enabled=null": "--reset-then-reuse-values",
	} {
		if err := renderChart(mistake); err == nil || !strings.Contains(stderrOf(err), want) {
			t.Errorf("%s: got %v, want %q", mistake, err, want)
		}
	}
}

func TestChartTakesTheWatermarksThatTheExporterDoes(t *testing.T) {
	lab.Need(t, "helm")
	for _, c := range []struct {
		low, high string
		valid     bool
	}{
		{"80%", "80%", true}, {"80", "95", true}, {"0.8", "85 %", true}, {"9%", "100", true}, {"0.5%", "0.5", true},
		{"0.95", "90%", false}, {"95", "0.9", false}, {"0%", "90%", false}, {"1", "90%", false}, {"80%", "101%", false}, {"full", "90%", false},
	} {
		if err := renderChart("diskWatermarks.low=" + c.low + ",diskWatermarks.high=" + c.high); (err == nil) != c.valid {
			t.Errorf("%+v: the chart gives %v", c, err)
		}
		// The missing cgroup tree ends an exporter that accepts the watermarks.
		_, err := lab.Try(lab.Binary(t), "--disk.watermark-low="+c.low, "--disk.watermark-high="+c.high, "--path.cgroupfs="+t.TempDir()+"/none")
		if isRefused := strings.Contains(stderrOf(err), "--disk.watermark"); isRefused == c.valid {
			t.Errorf("%+v: the exporter gives %v", c, err)
		}
	}
}

func renderChart(values string) error {
	_, err := lab.Try("helm", "template", lab.Repo("deploy/helm/container-exporter"), "--set="+values)
	return err
}

// stderrOf returns what a failed command printed, without the command line that its error begins with.
func stderrOf(err error) string {
	_, printed, _ := strings.Cut(fmt.Sprint(err), "\n")
	return printed
}
