package linux

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSeesHostProcesses(t *testing.T) {
	// The third is what a subcommand sees that was started inside the exporter's container.
	for first, want := range map[string]bool{"systemd": true, "docker-init": false, "container_expor": false} {
		proc := t.TempDir()
		for pid, comm := range map[string]string{"1": first, "self": "container_expor"} {
			if err := os.Mkdir(filepath.Join(proc, pid), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(proc, pid, "comm"), []byte(comm+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := (Paths{Procfs: proc}).SeesHostProcesses(); got != want {
			t.Errorf("with %s as process 1: got %v", first, got)
		}
	}
}

func TestCheckNamesTheFlag(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	if err := (Paths{Rootfs: absent}).Check(); err == nil || !strings.Contains(err.Error(), "--path.rootfs") {
		t.Errorf("got %v", err)
	}
	if err := (Paths{Sysfs: t.TempDir()}).Check(); err != nil {
		t.Error(err)
	}
}
