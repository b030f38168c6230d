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

// shippedImageName is the manifests' image, as containerd spells it.
const shippedImageName = "docker.io/library/container_exporter"

var kubeletImages = lab.Ctr{Namespace: "k8s.io"}

// applyShippedManifests returns the DaemonSet's pod, and the replica for unscheduled pods.
func applyShippedManifests(t *testing.T) (daemonSet, replica lab.Target) {
	t.Helper()
	importProgram(t, shippedImageName+":"+shippedVersion(t), lab.Binary(t), "bin/container_exporter")
	lab.Kubectl(t, "apply", "--kustomize", lab.Repo("deploy", "kubernetes"))
	lab.Kubectl(t, "apply", "--kustomize", lab.Repo("deploy", "kubernetes", "components", "unscheduled-pods"))
	return awaitShippedPod(t, "node"), awaitShippedPod(t, "unscheduled-pods")
}

// awaitShippedPod waits until the one pod of a component answers.
func awaitShippedPod(t *testing.T, component string) lab.Target {
	t.Helper()
	return awaitPodOf(t, "app.kubernetes.io/component="+component)
}

// awaitPodOf waits until the one exporter's pod with that label answers.
func awaitPodOf(t *testing.T, label string) (target lab.Target) {
	t.Helper()
	lab.Eventually(t, func() error {
		ip, err := lab.Try("kubectl", "get", "pods", shippedNamespace, "--selector="+label, "--output=jsonpath={.items[0].status.podIP}")
		if err != nil || ip == "" {
			return errors.Join(fmt.Errorf("the pod with %s has no address", label), err)
		}
		target = lab.Target("https://" + ip + ":8080/metrics")
		_, err = target.TryScrape()
		return err
	})
	return target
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
