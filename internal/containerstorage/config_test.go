package containerstorage

import (
	"errors"
	"os"
	"path"
	"testing"

	"container_exporter/internal/node"
)

func TestConfigured(t *testing.T) {
	rootfs := t.TempDir()
	write := func(file, content string) {
		t.Helper()
		if err := errors.Join(os.MkdirAll(path.Dir(rootfs+file), 0o755), os.WriteFile(rootfs+file, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want node.Store) {
		t.Helper()
		want.Runtime = node.Podman
		if got := Configured(node.Podman, rootfs); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	expect(node.Store{Root: DefaultRoot, RunRoot: DefaultRunRoot})

	write("/usr/share/containers/storage.conf", "[storage]\nrunroot='/run/other'\n  imagestore = \"/images\" # A larger disk.\n")
	expect(node.Store{Root: DefaultRoot, RunRoot: "/run/other", ImageRoot: "/images"})

	write("/etc/containers/storage.conf", "[storage]\ngraphroot = \"/srv/store\"\n# graphroot = \"/old\"\nimagestore = \"\"\n")
	expect(node.Store{Root: "/srv/store", RunRoot: DefaultRunRoot})

	if err := os.Symlink("/data", rootfs+"/srv"); err != nil {
		t.Fatal(err)
	}
	expect(node.Store{Root: "/data/store", RunRoot: DefaultRunRoot})
}
