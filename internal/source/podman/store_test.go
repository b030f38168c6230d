package podman

import (
	"slices"
	"testing"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

func TestStoreIsFoundOncePodmanHasUsedIt(t *testing.T) {
	f := newFake(t)
	f.write("/var/lib/containers/storage/overlay-images/images.json", "[]")
	if got := FindStore(f.root); got != (node.Store{}) {
		t.Errorf("CRI-O's store is taken for Podman's: %+v", got)
	}
	f.write("/var/lib/containers/storage/libpod/bolt_state.db", "")
	if got := FindStore(f.root); got.Root != "/var/lib/containers/storage" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyRootsOtherStoreIsReported(t *testing.T) {
	for _, root := range []string{"/var/lib/containers/storage", "/srv/store"} {
		f := newFake(t)
		f.write("/var/lib/containers/storage/libpod/bolt_state.db", "")
		f.storage = root
		f.create(idOf(1), "web")
		f.start(idOf(1))
		run, _ := f.follow(true)
		run.Await(t, idOf(1), sourcetest.In(node.Running))
		run.ListAgain(t)
		var want []node.Store
		if root == "/srv/store" && f.user.UID == 0 {
			want = []node.Store{{Runtime: node.Podman, Root: root, RunRoot: "/run/containers/storage"}}
		}
		if got := run.Snapshot().Stores(); !slices.Equal(got, want) {
			t.Errorf("with a container in %s: got %+v, want %+v", root, got, want)
		}
	}
}
