package sockets

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"container_exporter/inventory"
)

var containerdOnly = []inventory.Runtime{inventory.Containerd}

// shortDir returns a folder whose path leaves room for a socket's.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s") //nolint:usetesting // t.TempDir puts the test's name in the path.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

func listen(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func in(paths ...string) func(inventory.Runtime) []string {
	return func(inventory.Runtime) []string { return paths }
}

func expectAddresses(t *testing.T, found []Socket, want ...string) {
	t.Helper()
	var got []string
	for _, socket := range found {
		got = append(got, socket.Address)
	}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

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

func TestEachRealSocketIsFoundOnce(t *testing.T) {
	dir, rootfs := shortDir(t), shortDir(t)
	direct, link, mounted, file, late := dir+"/a", dir+"/link", dir+"/b", dir+"/file", dir+"/late"
	listen(t, direct)
	check(t, os.Symlink(direct, link))
	listen(t, rootfs+mounted)
	check(t, os.WriteFile(file, nil, 0o600))

	search := newSearch(Config{Rootfs: rootfs, Runtimes: containerdOnly}, in(direct, link, mounted, file, late))
	expectAddresses(t, search.next(), direct, rootfs+mounted)
	expectAddresses(t, search.next())

	found := make(chan Socket)
	go search.repeat(t.Context(), time.Millisecond, func(s Socket) { found <- s })
	listen(t, late)
	expectAddresses(t, []Socket{<-found}, late)
}

func TestGivenAddressesReplaceTheSearch(t *testing.T) {
	dir := shortDir(t)
	listen(t, dir+"/usual")
	config := Config{Runtimes: containerdOnly, Given: map[inventory.Runtime][]string{
		inventory.Containerd: {dir + "/absent", "unix://" + dir + "/absent"},
		inventory.Docker:     {dir + "/disabled"},
	}}
	found := newSearch(config, in(dir+"/usual")).next()
	expectAddresses(t, found, dir+"/absent")
	if _, err := found[0].Dial(t.Context()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "--containerd.address") {
		t.Errorf("dialling it: %v", err)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		runtime inventory.Runtime
		address string
		ok      bool
	}{
		{inventory.Containerd, "/run/a:b.sock", true},
		{inventory.Containerd, "unix:///run/a.sock", true},
		{inventory.Containerd, "unix:/run/a.sock", true},
		{inventory.Containerd, "unix://", false},
		{inventory.Containerd, "", false},
		{inventory.Containerd, "tcp://localhost:1", false},
		{inventory.Docker, "tcp://localhost:1", true},
		{inventory.Docker, "tcp://localhost", false},
		{inventory.Docker, "localhost:1", false},
		{inventory.Docker, "ssh://user@example.test", false},
	} {
		err := Config{Runtimes: []inventory.Runtime{c.runtime}, Given: map[inventory.Runtime][]string{c.runtime: {c.address}}}.Check()
		if (err == nil) != c.ok || err != nil && !strings.Contains(err.Error(), "unix://PATH") {
			t.Errorf("%s at %q: %v", c.runtime, c.address, err)
		}
	}
}

func TestDialPassesADeadMountOfAReplacedSocket(t *testing.T) {
	path, rootfs := shortDir(t)+"/a", shortDir(t)
	dead := listen(t, path)
	dead.SetUnlinkOnClose(false)
	check(t, dead.Close())
	socket := Socket{inventory.Docker, path, rootfs}
	if _, err := socket.Dial(t.Context()); err == nil || !strings.Contains(err.Error(), "refused; check that docker is running") {
		t.Errorf("with the dead one alone: %v", err)
	}
	listen(t, rootfs+path)
	conn, err := socket.Dial(t.Context())
	check(t, err)
	check(t, conn.Close())
}

func TestDialTCP(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	conn, err := Socket{Runtime: inventory.Docker, Address: "tcp://" + listener.Addr().String()}.Dial(t.Context())
	check(t, err)
	check(t, conn.Close())
}

func TestWatchSaysOnceThatThereIsNoRuntime(t *testing.T) {
	var log bytes.Buffer
	// The API server has no socket to find.
	config := Config{Runtimes: []inventory.Runtime{inventory.Kubernetes}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	Watch(t.Context(), config, func(s Socket) { t.Errorf("found %v", s) })
	config.Runtimes = nil
	Watch(t.Context(), config, func(s Socket) { t.Errorf("found %v", s) })
	if strings.Count(log.String(), "No container runtime found") != 1 {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestFindUnsupported(t *testing.T) {
	rootfs := shortDir(t)
	listen(t, rootfs+"/run/crio/crio.sock")
	if found := FindUnsupported(rootfs); len(found) == 0 || found[0].Name != "CRI-O" {
		t.Errorf("found %v", found)
	}
}
