package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"container_exporter/e2e/lab"
)

func TestChartEqualsKustomization(t *testing.T) {
	lab.Need(t, "helm", "kubectl")
	for _, c := range []struct{ components, values []string }{
		{},
		{[]string{"prometheus-operator", "unscheduled-pods"}, []string{withComponents}},
		{[]string{"prometheus-operator", "unscheduled-pods", "own-certificate"}, []string{withComponents, "--set=tls.secretName=container-exporter-tls"}},
	} {
		text := "resources: [base]\ncomponents:\n"
		for _, component := range c.components {
			text += "- base/components/" + component + "\n"
		}
		overlay := filepath.Dir(lab.WriteFile(t, "kustomization.yaml", text))
		lab.Command(t, "cp", "--recursive", lab.Repo("deploy/kubernetes"), overlay+"/base")
		kustomized, charted := normalized(t, lab.Kubectl(t, "kustomize", overlay)), normalized(t, helm(t, "template", c.values...))
		if _, err := lab.Try("diff", "--unified", lab.WriteFile(t, "kustomization", kustomized), lab.WriteFile(t, "chart", charted)); err != nil || len(charted) == 0 {
			t.Errorf("with %v: %v", c.components, err)
		}
	}
}

func TestChartsValues(t *testing.T) {
	lab.Need(t, "helm")
	if got := helm(t, "template", withComponents, "--set=port=9338"); strings.Contains(got, "8080") || strings.Count(got, "--web.listen-address=:9338") != 2 {
		t.Errorf("the port is not changed everywhere:\n%s", got)
	}
	for mistake, want := range map[string]string{
		"groups.diskio=false":                  "diskio",
		"resources.limit.memory=1Gi":           "limit",
		"labelmode=raw":                        "labelmode",
		"diskWatermarks.low=95%":               "diskWatermarks.low (95%) is above diskWatermarks.high (90%)",
		"tls.serverName=exporter.example.test": "set tls.secretName too",
		"serviceMonitor.interval=30sec":        "interval",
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

// toolsOwn matches what only Helm or only the kustomization has: the release's label, and the use of the ConfigMap.
var toolsOwn = regexp.MustCompile(`(?m)^ *(app.kubernetes.io/instance: .*|envFrom:\n.*configMapRef:\n.*)\n`)

// normalized returns the objects in order, with the ConfigMap's values in place and without the Namespace.
func normalized(t *testing.T, manifests string) (text string) {
	t.Helper()
	objects := map[string]string{}
	var settings []string
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		object := decodeShipped[struct {
			operatorObject
			Data map[string]string
		}](t, document)
		for name, value := range object.Data {
			settings = append(settings, "$("+name+")", value)
		}
		if object.Kind != "" && object.Kind != "ConfigMap" && object.Kind != "Namespace" {
			asJSON, err := yaml.YAMLToJSON([]byte(document))
			noError(t, err)
			sorted, err := yaml.JSONToYAML(asJSON)
			noError(t, err)
			objects[object.Kind+"/"+object.Metadata.Name] = toolsOwn.ReplaceAllString(string(sorted), "")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		text += "---\n" + objects[key]
	}
	return strings.NewReplacer(settings...).Replace(text)
}
