package follow

import (
	"net"
	"os"
	"strings"
	"testing"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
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

func TestDialPassesADeadMountOfAReplacedSocket(t *testing.T) {
	path, rootfs := sourcetest.ShortDir(t)+"/a", sourcetest.ShortDir(t)
	dead := sourcetest.ListenAt(t, path)
	dead.SetUnlinkOnClose(false)
	check(t, dead.Close())
	socket := Socket{Runtime: node.Docker, Address: path, Rootfs: rootfs}
	if _, err := socket.Dial(t.Context()); err == nil || !strings.Contains(err.Error(), "refused; check that docker is running") {
		t.Errorf("with the dead one alone: %v", err)
	}
	sourcetest.ListenAt(t, rootfs+path)
	conn, err := socket.Dial(t.Context())
	check(t, err)
	check(t, conn.Close())
}

func TestDialTCP(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	conn, err := Socket{Runtime: node.Docker, AllowsTCP: true, Address: "tcp://" + listener.Addr().String()}.Dial(t.Context())
	check(t, err)
	check(t, conn.Close())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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
