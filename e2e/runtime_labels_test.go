package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// runKeepsLabels rewrites labels as containerd's restart monitor and nerdctl do.
func runKeepsLabels(t *testing.T, exporter *lab.Exporter) {
	const count = "container_label_containerd_io_restart_count"
	r := plainContainerd()
	container := r.start(t, "relabelled", r.label("tier=front"), "sleep 600")
	awaitRunning(t, exporter, container)
	relabel := func(labels ...string) { r.do(t, []string{"ctr", "containers", "label", container["name"]}, labels...) }

	relabel("containerd.io/restart.count=1", `nerdctl/healthstate={"Status":"unhealthy","FailingStreak":3}`)
	metrics := exporter.Await(t, "container_condition", lab.Labels{"name": container["name"], "reason": "HealthCheck"}, lab.Is(1))
	metrics.Expect(t, "container_health_state", lab.Labels{"name": container["name"], count: "", "container_label_nerdctl_healthstate": ""}, lab.Is(0))
	first, err := metrics.One("container_restarts_total", container)
	noError(t, err)

	lab.Ctr{}.Command(t, "tasks", "delete", "--force", container["name"])
	lab.Ctr{}.Command(t, "tasks", "start", "--detach", "--null-io", container["name"])
	metrics = awaitRunning(t, exporter, lab.Labels{"name": container["name"], count: "1"})
	if second, err := metrics.One("container_restarts_total", container); err != nil || second.Key() != first.Key() || second.Value != 1 {
		t.Errorf("the restarts were %v, and are %v (%v)", first, second, err)
	}
}

// TestRestartMonitor needs containerd 1.7, whose monitor counts restarts in a label.
func TestRestartMonitor(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest}, func(t *testing.T) {
		lab.StartContainerd(t)
		exporter := lab.StartExporter(t)
		lab.Ctr{}.Run(t, "looping", []string{"--label=containerd.io/restart.status=running", "--label=containerd.io/restart.policy=always"}, "sh", "-c", "sleep 1; exit 3")
		looping, keys := lab.Labels{"name": "looping"}, map[string]bool{}
		exporter.Until(t, func(m lab.Metrics) error {
			for _, series := range m.Select("container_restarts_total", looping) {
				keys[series.Key()] = true
			}
			return m.Check("container_restarts_total", looping, lab.AtLeast(3))
		})
		if len(keys) != 1 {
			t.Errorf("the restarts are in %v", keys)
		}
	})
}

// TestTagsOfOneImage needs containerd 2, which keeps the name that the pod asked for.
func TestTagsOfOneImage(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest, Kubelet: true}, func(t *testing.T) {
		tags := []string{"staging", "prod"}
		for _, tag := range tags {
			lab.Ctr{Namespace: "k8s.io"}.Command(t, "images", "tag", lab.Image, "example.test/app:"+tag)
		}
		exporter := lab.StartExporter(t, "--label-mode=kubelet")
		for _, tag := range tags {
			writeStaticPod(t, tag, "example.test/app:"+tag, "sleep 600")
		}
		for _, tag := range tags {
			awaitRunning(t, exporter, lab.Labels{"pod": tag + "-node01", "container": "app", "image": "example.test/app:" + tag})
		}
	})
}

func writeStaticPod(t *testing.T, name, image, script string) {
	t.Helper()
	noError(t, os.WriteFile(lab.StaticPodDir+"/"+name+".yaml", fmt.Appendf(nil, `apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  containers:
  - {name: app, image: %q, imagePullPolicy: Never, command: [sh, -c, %q], resources: {limits: {memory: 32Mi}}}
`, name, image, script), 0o644))
}

// sameRebuild moves a tag to a new index of the same manifest, as BuildKit's attestations do. It
// moves it to a new image first, so that the condition's absence shows that the exporter has looked.
func sameRebuild(t *testing.T, r bareRuntime, exporter *lab.Exporter, load ...string) {
	image := "example.test/" + r.name + "-rebuilt:1"
	container := lab.Labels{"name": r.name + "-rebuilt"}
	r.do(t, load, indexArchive(t, image, "first", "same"))
	r.do(t, r.background, r.target(image, container["name"])...)
	awaitRunning(t, exporter, container)

	r.do(t, load, indexArchive(t, image, "second", "changed"))
	awaitBareConditions(t, exporter, container, "UpgradePending/ImageChanged")
	r.do(t, load, indexArchive(t, image, "third", "same"))
	awaitBareConditions(t, exporter, container)
}

// indexArchive writes the lab's image as an OCI layout. build goes into its index, and content into its configuration.
func indexArchive(t *testing.T, image, build, content string) string {
	t.Helper()
	layer := lab.WriteFile(t, "layer.tar", "")
	lab.Command(t, "sh", "-c", `tar -xOf "$0" layer.tar >"$1"`, lab.ImageArchive(t), layer)
	layerBytes, err := os.ReadFile(layer)
	noError(t, err)

	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	add := func(name, text string) {
		noError(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := files.Write([]byte(text))
		noError(t, err)
	}
	blob := func(kind, text string) (fields string) {
		sum := sha256.Sum256([]byte(text))
		add(fmt.Sprintf("blobs/sha256/%x", sum), text)
		return fmt.Sprintf(`"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%x", "size": %d`, kind, sum, len(text))
	}
	platform := fmt.Sprintf(`"architecture": %q, "os": "linux"`, runtime.GOARCH)
	config := blob("config.v1+json", fmt.Sprintf(`{%s, "author": %q, "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "600"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, platform, content, sha256.Sum256(layerBytes)))
	manifest := blob("manifest.v1+json", fmt.Sprintf(`{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
		"config": {%s}, "layers": [{%s}]}`, config, blob("layer.v1.tar", string(layerBytes))))
	index := blob("index.v1+json", fmt.Sprintf(`{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json",
		"manifests": [{%s, "platform": {%s}}], "annotations": {"build": %q}}`, manifest, platform, build))
	add("oci-layout", `{"imageLayoutVersion": "1.0.0"}`)
	add("index.json", fmt.Sprintf(`{"schemaVersion": 2, "manifests": [{%s, "annotations": {"io.containerd.image.name": %q}}]}`, index, image))
	noError(t, files.Close())
	return lab.WriteFile(t, strings.NewReplacer("/", "_", ":", "_").Replace(image)+".tar", archive.String())
}
