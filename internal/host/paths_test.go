package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestSeesHostProcesses(t *testing.T) {
	for _, c := range []struct {
		name, first, itsCgroup string
		want                   bool
	}{
		{"a host", "systemd", "/init.scope", true},
		{"our container, with --init", "docker-init", "/", false},
		{"a node of k3d", "docker-init", "/../../init", true},
		{"a subcommand in our container", "container_expor", "/", false},
		{"our pod, with a shared PID namespace", "pause", "/../sandbox", false},
	} {
		proc := t.TempDir()
		if err := os.CopyFS(proc, fstest.MapFS{
			"1/comm": {Data: []byte(c.first + "\n")}, "1/cgroup": {Data: []byte("0::" + c.itsCgroup + "\n")},
			"self/comm": {Data: []byte("container_expor\n")}, "self/cgroup": {Data: []byte("0::/\n")},
		}); err != nil {
			t.Fatal(err)
		}
		if got := (Paths{Procfs: proc}).SeesHostProcesses(); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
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

func TestConfiningSELinuxType(t *testing.T) {
	for context, want := range map[string]string{
		"system_u:system_r:container_t:s0:c1,c2\x00": "container_t", "system_u:system_r:spc_t:s0\x00": "", "docker-default (enforce)\n": "",
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{"proc/self/attr/current": {Data: []byte(context)}}); err != nil {
			t.Fatal(err)
		}
		if got := ConfiningSELinuxType(root); got != want {
			t.Errorf("%q: got %q", context, got)
		}
	}
}
