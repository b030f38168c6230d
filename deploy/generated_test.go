package deploy

import (
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the chart's copies and the kustomization")

const chartDir = "helm/container-exporter"

func TestGeneratedFilesAreNotStale(t *testing.T) {
	// The kustomization is rendered from these copies, so they come first.
	t.Run("the chart's copies", func(t *testing.T) {
		expectFile(t, chartDir+"/files/rules.yml", generatedFrom(rulesFile)+read(t, rulesFile))
		expectFile(t, chartDir+"/files/dashboard.json", read(t, "grafana/dashboard.json"))
	})
	t.Run("the kustomization", func(t *testing.T) {
		for file, want := range generateKustomization(t) {
			expectFile(t, "kubernetes/"+file, want)
		}
	})
}

func generatedFrom(source string) string {
	return "# Generated from deploy/" + source + " by \"go test ./deploy -update\". DO NOT EDIT.\n"
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, path) != want {
		t.Errorf("%s is stale: run go test ./deploy -update", path)
	}
}
