package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// storageFixture is a store of containers/storage at /store. Its layers have letters in place of ids.
type storageFixture struct {
	t      *testing.T
	rootfs string
	store  node.Store
	node   *node.Node
}

const (
	ofPodman = `"metadata": "{\"image-name\":\"app\",\"name\":\"app\"}"`
	ofCRIO   = `"metadata": "{\"pod-name\":\"web\",\"pod-id\":\"1\"}"`
)

// layerIDs writes <a> as an id, and layerLetters does the reverse.
var layerIDs, layerLetters = func() (*strings.Replacer, *strings.Replacer) {
	var to, from []string
	for letter := 'a'; letter <= 'z'; letter++ {
		short, id := fmt.Sprintf("<%c>", letter), fmt.Sprintf("%064x", letter)
		to = append(to, short, id)
		from = append(from, id, short)
	}
	return strings.NewReplacer(to...), strings.NewReplacer(from...)
}()

func newStorageFixture(t *testing.T, runtime node.Runtime) *storageFixture {
	return &storageFixture{
		t:      t,
		rootfs: t.TempDir(),
		store:  node.Store{Runtime: runtime, Root: "/store", RunRoot: "/run/store"},
		node:   node.New(node.Config{Logger: slog.New(slog.DiscardHandler)}),
	}
}

func (f *storageFixture) mkdir(parent string, names ...string) {
	f.t.Helper()
	for _, name := range names {
		if err := os.MkdirAll(path.Join(f.rootfs, layerIDs.Replace(parent+"/"+name)), 0o755); err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *storageFixture) write(file, content string) {
	f.t.Helper()
	f.mkdir(path.Dir(file), ".")
	if err := os.WriteFile(f.rootfs+file, []byte(layerIDs.Replace(content)), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

func (f *storageFixture) describe(record node.Record) {
	record.Name = record.ID
	f.node.AddFeed(node.Endpoint{Runtime: record.Runtime}).Send(node.Described{Record: &record})
}

func (f *storageFixture) list(ctx context.Context) ([]Item, error) {
	return NewLister(f.store, host.Paths{Rootfs: f.rootfs}).List(ctx, f.node.Snapshot())
}

// expect compares the items whose paths begin with prefix.
func (f *storageFixture) expect(prefix string, want map[string]string) {
	f.t.Helper()
	items, err := f.list(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	got := map[string]string{}
	for _, item := range items {
		below, isWanted := strings.CutPrefix(layerLetters.Replace(item.Path), prefix)
		if !isWanted {
			continue
		}
		got[below] += string(item.Kind) // An item that comes twice then differs.
		if item.InUse {
			got[below] += " used"
		}
		if item.IsFixed {
			got[below] += " fixed"
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("below %s (-want +got):\n%s", prefix, diff)
	}
}

func TestContainersStorageLayers(t *testing.T) {
	f := newStorageFixture(t, node.Podman)
	f.mkdir("/store/overlay", "l", "<a>", "<b>", "<c>", "<d>", "<e>", "<f>", "<g>", "<m>", "<o>", "<r>", "<s>", "<w>")
	f.write("/store/overlay-layers/layers.json", `[{"id": "<a>"}, {"id": "<b>", "parent": "<a>"}, {"id": "<m>", "parent": "<a>"},
		{"id": "<c>", "parent": "<a>"}, {"id": "<d>", "parent": "<c>"}, {"id": "<e>", "parent": "<a>"}, {"id": "<f>"}, {"id": "<g>"},
		{"id": "<s>", "parent": "<m>"}, {"id": "<w>", "parent": "<g>"}]`)
	f.write("/store/overlay-layers/volatile-layers.json", `[{"id": "<r>", "parent": "<z>"}]`)
	f.write("/store/overlay-images/images.json", `[
		{"id": "used", "names": ["used:1"], "layer": "<b>", "mapped-layers": ["<m>"]},
		{"id": "step of built", "names-history": ["docker.io/library/1-tmp:latest"], "layer": "<c>"},
		{"id": "built", "names": ["built:1"], "names-history": ["built:1", "docker.io/library/2-tmp:latest"], "layer": "<d>"},
		{"id": "stage", "names-history": ["docker.io/library/3-tmp:latest"], "layer": "<e>"},
		{"id": "replaced", "names-history": ["built:1", "docker.io/library/4-tmp:latest"], "layer": "<f>"},
		{"id": "step of failed", "names-history": ["docker.io/library/5-tmp:latest"], "layer": "<g>"}]`)
	f.write("/store/overlay-containers/containers.json", `[{"id": "stopped", "image": "used", "layer": "<s>", `+ofPodman+`},
		{"id": "working", "image": "step of failed", "layer": "<w>"}]`)
	f.write("/store/overlay-containers/volatile-containers.json", `[{"id": "running", "image": "in an additional store", "layer": "<r>", `+ofPodman+`}]`)
	f.write("/store/overlay-containers/stopped/userdata/ctr.log", "")
	f.write("/store/overlay-containers/running/userdata/ctr.log", "")
	f.describe(node.Record{Runtime: node.Podman, ID: "running", State: node.Running, Logs: node.Logs{Dir: "/store/overlay-containers/running/userdata"}})
	f.describe(node.Record{Runtime: node.Podman, ID: "stopped", State: node.Running, UID: 1000, User: "app", Namespace: "1000"})

	f.expect("/store/overlay", map[string]string{
		"/<a>":      "images used fixed",
		"/<b>":      "images used fixed",
		"/<m>":      "images used fixed",
		"/<c>":      "images fixed",
		"/<d>":      "images fixed",
		"/<e>":      "build_cache fixed",
		"/<f>":      "images fixed",
		"/<g>":      "build_cache used fixed",
		"/<o>/diff": "images",
		"/<r>/diff": "layers used",
		"/<s>/diff": "layers",
		"/<w>/diff": "build_cache",

		"-images":                      "images used",
		"-layers":                      "images used",
		"-containers/stopped/userdata": "logs",
		"-containers/working/userdata": "build_cache",
	})
}

func TestContainersStorageThatIsTransientAndSplit(t *testing.T) {
	f := newStorageFixture(t, node.CRIO)
	f.store.ImageRoot = "/images"
	f.mkdir("/images/vfs/dir", "<a>", "<b>")
	f.mkdir("/store", "vfs/dir/<r>", "vfs-containers", "volumes/podmans/_data")
	f.write("/images/vfs-layers/layers.json", `[{"id": "<a>"}, {"id": "<b>"}]`)
	f.write("/images/vfs-images/images.json", `[{"id": "used", "layer": "<a>"}, {"id": "unused", "layer": "<b>"}]`)
	f.write("/run/store/vfs-layers/volatile-layers.json", `[{"id": "<r>", "parent": "<a>"}]`)
	f.write("/run/store/vfs-containers/volatile-containers.json", `[{"id": "app", "image": "used", "layer": "<r>", `+ofCRIO+`}]`)
	f.describe(node.Record{Runtime: node.CRIO, ID: "app", State: node.Running})
	f.expect("/images/vfs/dir/", map[string]string{"<a>": "images used fixed", "<b>": "images fixed"})
	f.expect("/store/vfs/dir/", map[string]string{"<r>": "layers used"})
	f.expect("/store/volumes/", map[string]string{})
}

func TestContainersStorageOfTwoRuntimes(t *testing.T) {
	f := newStorageFixture(t, node.Podman)
	crio := f.store
	crio.Runtime = node.CRIO
	f.node.SetInstalledStores([]node.Store{f.store, crio})
	f.mkdir("/store", "overlay/<a>", "overlay/<c>", "overlay/<p>", "volumes/orphan/_data")
	f.write("/store/overlay-images/images.json", `[{"id": "tool", "layer": "<a>"}]`)
	f.write("/store/overlay-containers/containers.json", `[{"id": "pod", "layer": "<c>", `+ofCRIO+`}, {"id": "tool", "image": "tool", "layer": "<p>", `+ofPodman+`}]`)
	f.write("/store/overlay-containers/tool/userdata/config.json", `{}`)
	f.expect("/store/overlay/", map[string]string{"<p>/diff": "layers"})
	f.expect("/store/volumes/", map[string]string{"orphan/_data": "volumes"})
	f.store = crio
	f.expect("/store/overlay/", map[string]string{"<a>": "images used fixed", "<c>/diff": "layers"})
}

func TestContainersStorageOnBtrfsHasNoLayers(t *testing.T) {
	f := newStorageFixture(t, node.Podman)
	f.mkdir("/store", "btrfs/subvolumes/<a>", "btrfs/subvolumes/<s>", "volumes/kept/_data", "volumes/orphan/_data")
	f.write("/store/btrfs-images/images.json", `[{"id": "app", "layer": "<a>"}]`)
	f.write("/store/btrfs-containers/containers.json", `[{"id": "app", "image": "app", "layer": "<s>", `+ofPodman+`}]`)
	f.write("/store/btrfs-containers/app/userdata/config.json", `{"mounts": [{"source": "/store/volumes/kept/_data"}]}`)
	f.expect("/store/", map[string]string{"volumes/kept/_data": "volumes used", "volumes/orphan/_data": "volumes", "btrfs-containers/app/userdata": "layers"})
}

func TestPodmanVolumes(t *testing.T) {
	const lasting, transient = "/store/overlay-containers/app/userdata/config.json", "/run/store/overlay-containers/app/userdata/config.json"
	mounting := func(source string) string { return `{"mounts": [{"source": "` + source + `", "options": ["ro"]}]}` }
	for name, c := range map[string]struct {
		file, spec string
		told       []string
		isKnown    bool
	}{
		"read-only":                    {file: lasting, spec: mounting("/store/volumes/kept/_data"), isKnown: true},
		"a part of it":                 {file: lasting, spec: mounting("/store/volumes/kept/_data/part"), isKnown: true},
		"in a transient store":         {file: transient, spec: mounting("/store/volumes/kept/_data"), isKnown: true},
		"only created, with a socket":  {told: []string{"kept"}, isKnown: true},
		"only created, without":        {},
		"below an overlay":             {file: lasting, spec: mounting("/store/overlay-containers/app/userdata/overlay/1/merge")},
		"a part that Podman has bound": {file: lasting, spec: mounting("/run/store/overlay-containers/app/userdata/subpath1")},
		"a spec that is being written": {file: lasting, spec: `{"mounts": [`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStorageFixture(t, node.Podman)
			f.mkdir("/store/volumes", "kept/_data", "orphan/_data")
			f.write("/store/volumes/backingFsBlockDev", "")
			f.write("/store/overlay-containers/containers.json", `[{"id": "app", `+ofPodman+`}, {"id": "working"}]`)
			f.describe(node.Record{Runtime: node.Podman, ID: "app", State: node.Created, VolumeNames: c.told})
			if c.file != "" {
				f.write(c.file, c.spec)
			}
			want := map[string]string{"kept/_data": "volumes used", "orphan/_data": "volumes used"}
			if c.isKnown {
				want["orphan/_data"] = "volumes"
			}
			f.expect("/store/volumes/", want)
		})
	}
}

func TestContainersStorageThatCannotBeRead(t *testing.T) {
	f := newStorageFixture(t, node.CRIO)
	expectError := func(text string) {
		t.Helper()
		if items, err := f.list(t.Context()); items != nil || err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v and %v, want an error with %q", items, err, text)
		}
	}
	expectError("takes the host's root")
	f.write("/store/overlay-containers/containers.json", `[{"id": "app"`)
	expectError("/store/overlay-containers/containers.json")
	if err := os.Truncate(f.rootfs+"/store/overlay-containers/containers.json", 1<<30); err != nil {
		t.Fatal(err)
	}
	expectError("no regular file of up to")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.list(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("after the deadline: %v", err)
	}
}
