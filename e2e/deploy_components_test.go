package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// TestKustomizationsSettings edits kustomization.yaml as the manual says.
func TestKustomizationsSettings(t *testing.T) {
	lab.Need(t, "kubectl")
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(lab.Repo("deploy/kubernetes"))))
	edited := strings.NewReplacer(
		"# components:", "components:",
		"#   - components/", "  - components/",
		"newName: container_exporter", "newName: example.test/exporter",
	).Replace(shippedFile(t, "deploy/kubernetes/kustomization.yaml"))
	noError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(edited), 0o644))

	noError(t, allOf(
		releasedSelectors(`"app.kubernetes.io/name":"container-exporter"`),
		eachLacks("", "app.kubernetes.io/instance"),
		workloadsHave(`"image":"example.test/exporter:`+shippedVersion(t)+`"`),
		onlyDaemonSetHas(`"--label-mode=$(LABEL_MODE)"`, `"envFrom":[{"configMapRef":{"name":"container-exporter-`),
		eachHas("ConfigMap/container-exporter-dashboard", `"grafana_dashboard":"1"`),
		onlyObjects("PrometheusRule/", "container-exporter"),
		workloadsHave(`"--web.tls.cert-file=/tls/tls.crt","--web.tls.key-file=/tls/tls.key"]`, `"mountPath":"/tls"`, `"secretName":"container-exporter-tls"`),
		onlyDaemonSetHas(`"mountPath":"/rootfs"`, `"hostPath"`),
		eachHas("ServiceMonitor/", `"tlsConfig":{"ca":{"secret":{"key":"ca.crt","name":"container-exporter-tls"}},"serverName":"container-exporter.container-exporter.svc"}`),
	)(parseObjects(t, lab.Kubectl(t, "kustomize", dir))))
}
