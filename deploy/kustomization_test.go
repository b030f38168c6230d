package deploy

// This renders deploy/kubernetes from the chart. Only the namespace and the lists of resources are written by hand.

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"
)

// fileOfTemplate says where the objects of each of the chart's templates go.
var fileOfTemplate = map[string]string{
	"daemonset.yaml":                   "daemonset.yaml",
	"rbac.yaml":                        "rbac.yaml",
	"service.yaml":                     "service.yaml",
	"dashboard.yaml":                   "components/dashboard/configmap.yaml",
	"discovery.yaml":                   "components/prometheus-operator/rbac.yaml",
	"prometheusrule.yaml":              "components/prometheus-operator/prometheusrule.yaml",
	"servicemonitor.yaml":              "components/prometheus-operator/servicemonitor.yaml",
	"unscheduled-pods/deployment.yaml": "components/unscheduled-pods/deployment.yaml",
	"unscheduled-pods/rbac.yaml":       "components/unscheduled-pods/rbac.yaml",
	"unscheduled-pods/service.yaml":    "components/unscheduled-pods/service.yaml",
}

// flagOfSetting has the keys of the kustomization's ConfigMap.
var flagOfSetting = map[string]string{
	"LABEL_MODE":          "--label-mode",
	"LOG_LEVEL":           "--log.level",
	"DISK_WATERMARK_LOW":  "--disk.watermark-low",
	"DISK_WATERMARK_HIGH": "--disk.watermark-high",
}

// helmsOwn matches the lines that only a release has, and the empty ones, in which Helm's versions differ.
// The kustomization's selectors lack the release's label, and a selector cannot be changed.
var helmsOwn = regexp.MustCompile(`(?m)^(# Source: .*| *app\.kubernetes\.io/instance: .*| *)\n`)

// generateKustomization returns the contents of the files in deploy/kubernetes that follow the chart.
func generateKustomization(t *testing.T) map[string]string {
	t.Helper()
	plain := renderChart(t)
	files := map[string]string{"components/own-certificate/kustomization.yaml": ownCertificate(t, plain)}
	err := fs.WalkDir(os.DirFS(plain), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, isKnown := fileOfTemplate[path]
		if !isKnown {
			t.Fatalf("the template %s has no file in the kustomization", path)
		}
		objects := helmsOwn.ReplaceAllString(read(t, filepath.Join(plain, path)), "")
		files[file] = generatedFrom(chartDir) + strings.TrimPrefix(objects, "---\n")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	base, daemonSet := read(t, "kubernetes/kustomization.yaml"), files["daemonset.yaml"]
	for setting, flag := range flagOfSetting {
		var value string
		daemonSet, value = swapValue(t, daemonSet, "- "+flag+"=", "$("+setting+")")
		base, _ = swapValue(t, base, "- "+setting+"=", value)
	}
	base, _ = swapValue(t, base, "newTag: ", strings.TrimSpace(read(t, "../VERSION")))
	files["kustomization.yaml"], files["daemonset.yaml"] = base, daemonSet
	return files
}

// swapValue replaces the rest of the line after key.
func swapValue(t *testing.T, text, key, value string) (swapped, oldValue string) {
	t.Helper()
	before, rest, isFound := strings.Cut(text, key)
	if !isFound {
		t.Fatalf("found no %q in:\n%s", key, text)
	}
	oldValue, after, _ := strings.Cut(rest, "\n")
	return before + key + value + "\n" + after, oldValue
}

// ownCertificate returns the component that patches in what the chart's tls.secretName adds.
func ownCertificate(t *testing.T, plain string) string {
	t.Helper()
	const secret = "container-exporter-tls"
	certified := renderChart(t, "--set=tls.secretName="+secret)

	// The replica has no other volume.
	var without, with struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args         []string
						VolumeMounts json.RawMessage
					}
					Volumes json.RawMessage
				}
			}
		}
	}
	decode(t, plain+"/unscheduled-pods/deployment.yaml", &without)
	decode(t, certified+"/unscheduled-pods/deployment.yaml", &with)
	pod := with.Spec.Template.Spec
	isPlain := func(arg string) bool { return slices.Contains(without.Spec.Template.Spec.Containers[0].Args, arg) }

	var monitor struct {
		Spec struct {
			Endpoints []struct{ TLSConfig json.RawMessage }
		}
	}
	decode(t, certified+"/servicemonitor.yaml", &monitor)

	var component strings.Builder
	err := template.Must(template.ParseFiles("testdata/own-certificate.yaml.tmpl")).Execute(&component, struct {
		Secret                     string
		Args                       []string
		Mounts, Volumes, TLSConfig json.RawMessage
	}{
		Secret:    secret,
		Args:      slices.DeleteFunc(pod.Containers[0].Args, isPlain),
		Mounts:    pod.Containers[0].VolumeMounts,
		Volumes:   pod.Volumes,
		TLSConfig: monitor.Spec.Endpoints[0].TLSConfig,
	})
	if err != nil {
		t.Fatal(err)
	}
	return generatedFrom(chartDir) + component.String()
}

// renderChart returns a folder with one file for each template that gave objects.
func renderChart(t *testing.T, flags ...string) string {
	t.Helper()
	// Go's cache of results sees only the files that the test itself reads.
	chart, output := t.TempDir(), t.TempDir()
	if err := os.CopyFS(chart, os.DirFS(chartDir)); err != nil {
		t.Fatal(err)
	}
	helm := exec.Command(findHelm(t), "template", "container-exporter", chart, "--namespace=container-exporter", "--values=-", "--output-dir="+output)
	helm.Args = append(helm.Args, flags...)
	helm.Stdin = strings.NewReader(read(t, "testdata/kustomization-values.yaml"))
	if printed, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("helm: %v\n%s", err, printed)
	}
	return filepath.Join(output, "container-exporter/templates")
}

// findHelm prefers the lab's to the one on PATH. Without either it skips the test, but fails it in CI and in an update.
func findHelm(t *testing.T) string {
	t.Helper()
	cache, _ := os.UserCacheDir()
	for _, name := range []string{filepath.Join(cache, "container-exporter-lab/kubernetes/bin/helm"), "helm"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const remedy = "needs helm: install it, or run lab/setup as root"
	if *update || os.Getenv("CI") == "true" {
		t.Fatal(remedy)
	}
	t.Skip(remedy)
	return ""
}
