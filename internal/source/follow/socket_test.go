package follow

import (
	"os"
	"strings"
	"testing"
)

func TestAccessPaths(t *testing.T) {
	for _, c := range []struct{ path, rootfs, want string }{
		{"/run/a.sock", "", "/run/a.sock /var/run/a.sock"},
		{"/run/a.sock", "/", "/run/a.sock /var/run/a.sock"},
		{"/var/run/a.sock", "/rootfs/", "/var/run/a.sock /run/a.sock /rootfs/run/a.sock /rootfs/var/run/a.sock"},
		{"/rootfs/run/a.sock", "/rootfs", "/rootfs/run/a.sock /run/a.sock /var/run/a.sock /rootfs/var/run/a.sock"},
		{"/var/snap/a.sock", "/host", "/var/snap/a.sock /host/var/snap/a.sock"},
		{"a.sock", "/host", "a.sock"},
	} {
		if got := strings.Join(accessPaths(c.path, c.rootfs), " "); got != c.want {
			t.Errorf("%s under %q: got %s, want %s", c.path, c.rootfs, got, c.want)
		}
	}
}

func TestRootIsNeverToldToRunAsRoot(t *testing.T) {
	if remedy := permissionRemedy("/", "container_t"); !strings.Contains(remedy, "spc_t") {
		t.Errorf("under SELinux: %s", remedy)
	}
	if remedy := permissionRemedy("/", ""); strings.Contains(remedy, "as root") != (os.Geteuid() != 0) {
		t.Errorf("for uid %d: %s", os.Geteuid(), remedy)
	}
}
