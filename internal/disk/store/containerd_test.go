package store

import (
	"context"
	"slices"
	"testing"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/containerd"
)

func overlaySnapshot(key string) containerd.Snapshot {
	return containerd.Snapshot{Namespace: "moby", Snapshotter: "overlayfs", Key: key}
}

func TestPurposesInContainerd(t *testing.T) {
	on := func(key string) []containerd.Snapshot { return []containerd.Snapshot{overlaySnapshot(key)} }
	held := holdings{
		images: []containerd.StoredImage{{Target: "used"}, {Target: "base"}, {Target: "unused"}, {Target: "pause", IsPinned: true}},
		blobs: map[string]containerd.StoredBlob{
			"used":        {Blobs: []string{"used config", "base layer", "other platform"}},
			"used config": {Snapshots: on("sha256:used")},
			"base":        {Blobs: []string{"base layer"}, Snapshots: on("sha256:base")},
			"unused":      {Blobs: []string{"base layer", "unused layer", "unused"}, Snapshots: on("sha256:unused")},
			"pause":       {Snapshots: on("sha256:pause")},
		},
		snapshots: map[containerd.Snapshot]containerd.StoredSnapshot{},
	}
	used, unused, cache := Item{Kind: Images, InUse: true}, Item{Kind: Images}, Item{Kind: BuildCache}
	snapshots := []struct {
		key, parent string
		isActive    bool
		want        Item
	}{
		{"sha256:base", "", false, used},
		{"sha256:used", "sha256:base", false, used},
		{"sha256:unused", "sha256:base", false, unused},
		{"sha256:pause", "", false, used},
		{"sha256:untagged", "", false, used},
		{"sha256:untagged-remap", "sha256:untagged", false, Item{Kind: Layers, InUse: true}},
		{"running", "sha256:untagged-remap", true, Item{Kind: Layers, InUse: true}},
		{"stopped-init", "sha256:used", false, Item{Kind: Layers}},
		{"stopped", "stopped-init", true, Item{Kind: Layers}},
		{"sha256:leased", "sha256:base", false, cache},
		{dockerBuildID, "sha256:unused", true, cache},
		{"extract-1 sha256:next", "", true, used},
	}
	for _, s := range snapshots {
		held.snapshots[overlaySnapshot(s.key)] = containerd.StoredSnapshot{Parent: s.parent, IsActive: s.isActive}
	}
	got := held.purposes(func(_, id string) bool { return id == "running" })
	for _, s := range snapshots {
		if item := got.ofSnapshot(overlaySnapshot(s.key)); item != s.want {
			t.Errorf("the snapshot %s is %+v, want %+v", s.key, item, s.want)
		}
	}
	blobs := map[string]Item{"used": used, "used config": used, "base layer": used, "pause": used, "base": unused, "unused layer": unused, "leased": cache}
	for digest, want := range blobs {
		if item := got.ofBlob(digest); item != want {
			t.Errorf("the blob %s is %+v, want %+v", digest, item, want)
		}
	}
}

// askedSnapshots records the calls to containerd.
type askedSnapshots []string

func (a *askedSnapshots) ActiveDir(_ context.Context, s containerd.Snapshot) (string, error) {
	*a = append(*a, "directory of "+s.Key)
	return "/overlayfs/snapshots/2/fs", nil
}

func (a *askedSnapshots) CommittedSize(_ context.Context, s containerd.Snapshot) (uint64, error) {
	*a = append(*a, "size of "+s.Key)
	return 7, nil
}

func TestContainerdIsAskedOnceAboutASnapshot(t *testing.T) {
	dirs := containerd.Directories{Snapshotters: map[string]string{"overlayfs": "/overlayfs", "btrfs": "/btrfs"}}
	var places snapshotPlaces
	find := func(snapshot containerd.Snapshot, stored containerd.StoredSnapshot, wantPath string, wantCalls ...string) {
		t.Helper()
		var asked askedSnapshots
		place, err := places.find(t.Context(), &asked, dirs, snapshot, stored)
		if err != nil || place.path != wantPath || !slices.Equal(asked, wantCalls) {
			t.Errorf("%s is at %q after the calls %q, with the error %v; want %q after %q", snapshot.Key, place.path, asked, err, wantPath, wantCalls)
		}
	}
	layer, web := overlaySnapshot("sha256:a"), overlaySnapshot("web")
	const layerPath, webPath = "/overlayfs/snapshots/moby%2Fsha256:a", "/overlayfs/snapshots/2/fs"
	committed, active := containerd.StoredSnapshot{}, containerd.StoredSnapshot{IsActive: true}

	find(layer, committed, layerPath, "size of sha256:a")
	find(web, active, webPath, "directory of web")
	find(containerd.Snapshot{Snapshotter: "btrfs", Key: "sha256:a"}, committed, "")
	places.forgetOthers()
	find(layer, committed, layerPath)
	find(web, active, webPath)
	places.forgetOthers()
	recreated := containerd.StoredSnapshot{IsActive: true, CreatedAt: time.Unix(1, 0)}
	find(web, recreated, webPath, "directory of web")
	places.forgetOthers()
	if len(places.known) != 1 {
		t.Errorf("it remembers %v, want only web", places.known)
	}
}

func TestNamespacesOfContainerdsStore(t *testing.T) {
	for followed, want := range map[string][]string{"": {"default", "k8s.io"}, "k8s.io,moby": {"k8s.io"}} {
		lister := Lister{store: node.Store{Followed: followed}}
		got := slices.DeleteFunc([]string{"default", "k8s.io", "moby", "moby_history"}, func(namespace string) bool {
			return !lister.accountsFor(namespace, &node.Snapshot{})
		})
		if !slices.Equal(got, want) {
			t.Errorf("of %q it has %v, want %v", followed, got, want)
		}
	}
}

func TestNerdctlsNameForASocket(t *testing.T) {
	for _, address := range []string{"/run/containerd/containerd.sock", "unix:///var/run/containerd/containerd.sock", "/rootfs/run/containerd/containerd.sock"} {
		if got := nerdctlDirName(address, "/rootfs"); got != "1935db59" {
			t.Errorf("%s has the name %s", address, got)
		}
	}
}
