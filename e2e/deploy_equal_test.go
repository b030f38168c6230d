package e2e

import (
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
	for _, mistake := range []string{"groups.diskio=false", "resources.limit.memory=1Gi", "labelmode=raw"} {
		if _, err := lab.Try("helm", "template", lab.Repo("deploy/helm/container-exporter"), "--set="+mistake); err == nil {
			t.Errorf("%s is accepted", mistake)
		}
	}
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
