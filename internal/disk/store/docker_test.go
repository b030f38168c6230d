package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

const dockerBuildID = "o3ryuqr57axu9m9qqo7evoy9z"

// dockerFixture returns a host whose /var/lib/docker is an absolute link to a data directory on overlay2.
func dockerFixture(t *testing.T) host.Paths {
	t.Helper()
	base, top, built := digest.FromString("base"), digest.FromString("top"), digest.FromString("built")
	layer := func(diffs ...digest.Digest) string {
		return "image/overlay2/layerdb/sha256/" + identity.ChainID(diffs).Encoded() + "/cache-id"
	}
	files := map[string]string{
		"image/overlay2/imagedb/content/sha256/used":    fmt.Sprintf(`{"rootfs": {"diff_ids": [%q]}}`, base),
		"image/overlay2/imagedb/content/sha256/unused":  fmt.Sprintf(`{"rootfs": {"diff_ids": [%q, %q]}}`, base, top),
		"image/overlay2/imagedb/content/sha256/damaged": `{"rootfs`,
		layer(base):        "base",
		layer(base, top):   "top",
		layer(base, built): "built",
		"image/overlay2/layerdb/mounts/running/mount-id": "up",
		"image/overlay2/layerdb/mounts/stopped/mount-id": "down",
		"containers/running/config.v2.json":              `{"Image": "sha256:used", "State": {"Running": true}, "MountPoints": {"/a": {"Name": "orphan", "Driver": "plugin"}}}`,
		"containers/stopped/config.v2.json":              `{"Image": "sha256:used", "MountPoints": {"/a": {"Name": "kept", "Driver": "local", "RW": false}}}`,
		"containers/damaged/config.v2.json":              "",
		"volumes/metadata.db":                            "",
		"volumes/kept/opts.json":                         `{"Quota": {"Size": 1048576}}`,
		"volumes/orphan/_data/file":                      "",
		"volumes/remote/opts.json":                       `{"MountType": "nfs", "MountDevice": ":/export"}`,
	}
	for _, dir := range []string{"l", "base", "top", "built", "up", "up-init", "down", "down-init", "leftover", dockerBuildID} {
		files["overlay2/"+dir+"/link"] = ""
	}
	rootfs := t.TempDir()
	for name, content := range files {
		file := filepath.Join(rootfs, "data", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.MkdirAll(rootfs+"/var/lib", 0o755), os.Symlink("/data", rootfs+"/var/lib/docker")); err != nil {
		t.Fatal(err)
	}
	return host.Paths{Rootfs: rootfs}
}

func TestDockersItems(t *testing.T) {
	const root = "/var/lib/docker"
	onAnyDriver := []Item{
		{Kind: Volumes, InUse: true, Name: "kept", Path: root + "/volumes/kept/_data"},
		{Kind: Volumes, Name: "orphan", Path: root + "/volumes/orphan/_data"},
		{Kind: Logs, Path: root + "/containers/stopped"},
		{Kind: BuildCache, InUse: true, Path: root + "/buildkit"},
	}
	onOverlay := []Item{
		{Kind: Images, InUse: true, Path: root + "/image/overlay2"},
		{Kind: Images, InUse: true, IsFixed: true, Path: root + "/overlay2/base"},
		{Kind: Images, IsFixed: true, Path: root + "/overlay2/top"},
		{Kind: BuildCache, IsFixed: true, Path: root + "/overlay2/built"},
		{Kind: BuildCache, Path: root + "/overlay2/" + dockerBuildID + "/diff"},
		{Kind: Layers, InUse: true, Path: root + "/overlay2/up/diff"},
		{Kind: Layers, InUse: true, IsFixed: true, Path: root + "/overlay2/up-init"},
		{Kind: Layers, Path: root + "/overlay2/down/diff"},
		{Kind: Layers, IsFixed: true, Path: root + "/overlay2/down-init"},
		{Kind: Layers, Path: root + "/overlay2/leftover/diff"},
	}
	paths := dockerFixture(t)
	for driver, want := range map[string][]Item{"overlay2": append(onOverlay, onAnyDriver...), "zfs": append([]Item{UnmeasurableLayers}, onAnyDriver...)} {
		got, err := NewLister(node.Store{Runtime: node.Docker, Root: root, Driver: driver}, paths).List(t.Context(), &node.Snapshot{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b Item) bool { return a.Path < b.Path })); diff != "" {
			t.Errorf("on %s (-want +got):\n%s", driver, diff)
		}
	}
}

func TestDockersUnseenDirectoryIsNoEmptyStore(t *testing.T) {
	store := node.Store{Runtime: node.Docker, Root: "/var/lib/docker", Driver: "overlay2"}
	_, err := NewLister(store, host.Paths{Rootfs: t.TempDir()}).List(t.Context(), &node.Snapshot{})
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "the host's root") {
		t.Errorf("the error is %v", err)
	}
}
