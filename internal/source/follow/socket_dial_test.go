package follow_test

import (
	"net"
	"strings"
	"testing"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

func TestDialPassesADeadMountOfAReplacedSocket(t *testing.T) {
	path, rootfs := sourcetest.ShortDir(t)+"/a", sourcetest.ShortDir(t)
	dead := sourcetest.ListenAt(t, path)
	dead.SetUnlinkOnClose(false)
	check(t, dead.Close())
	socket := follow.Socket{Runtime: node.Docker, Address: path, Rootfs: rootfs}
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
	conn, err := follow.Socket{Runtime: node.Docker, AllowsTCP: true, Address: "tcp://" + listener.Addr().String()}.Dial(t.Context())
	check(t, err)
	check(t, conn.Close())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
