package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"container_exporter/e2e/lab"
)

var kubeletImages = lab.Ctr{Namespace: "k8s.io"}

// applyShippedManifests returns the DaemonSet's pod, and the replica for unscheduled pods.
func applyShippedManifests(t *testing.T) (daemonSet, replica lab.Target) {
	t.Helper()
	importProgram(t, "docker.io/library/container_exporter:latest", lab.Binary(t), "bin/container_exporter")
	lab.Kubectl(t, "apply", "--kustomize", lab.Repo("deploy", "kubernetes"))
	lab.Kubectl(t, "apply", "--kustomize", lab.Repo("deploy", "kubernetes", "components", "unscheduled-pods"))
	find := func(component string) (target lab.Target) {
		lab.Eventually(t, func() error {
			ip, err := lab.Try("kubectl", "get", "pods", "--namespace=container-exporter",
				"--selector=app.kubernetes.io/component="+component, "--output=jsonpath={.items[0].status.podIP}")
			if err != nil || ip == "" {
				return errors.Join(fmt.Errorf("the %s pod has no address", component), err)
			}
			target = lab.Target("http://" + ip + ":8080/metrics")
			_, err = target.TryScrape()
			return err
		})
		return target
	}
	return find("node"), find("unscheduled-pods")
}

// importProgram gives the kubelet an image that holds one static program, its entrypoint.
func importProgram(t *testing.T, image, program, path string) {
	t.Helper()
	source, err := exec.LookPath(program)
	if err != nil {
		t.Fatal(err)
	}
	root, dir := t.TempDir(), t.TempDir()
	lab.Command(t, "install", "-D", source, filepath.Join(root, path))
	lab.Command(t, "tar", "-C", root, "-cf", filepath.Join(dir, "layer.tar"), "bin")
	layer, err := os.ReadFile(filepath.Join(dir, "layer.tar"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"manifest.json": fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image),
		"config.json": fmt.Sprintf(`{"architecture": %q, "os": "linux", "config": {"Env": ["PATH=/bin"], "Entrypoint": ["/%s"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, path, sha256.Sum256(layer)),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	archive := filepath.Join(dir, "image.tar")
	lab.Command(t, "tar", "-C", dir, "-cf", archive, "manifest.json", "config.json", "layer.tar")
	kubeletImages.Command(t, "images", "import", archive)
}
