package source

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

// only enables only one runtime, with the given addresses.
func only(name node.Runtime, addresses ...string) Config {
	var config Config
	for _, runtime := range Runtimes() {
		config.Runtimes = append(config.Runtimes, Settings{Runtime: runtime, Enabled: runtime.Name == name, Addresses: addresses})
	}
	return config
}

func searchIn(t *testing.T, config Config, rootfs string, usual ...string) *search {
	t.Helper()
	runtimes := config.Enabled()
	runtimes[0].Sockets = usual
	s, err := newSearch(runtimes, rootfs)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectNext(t *testing.T, s *search, want ...string) {
	t.Helper()
	var got []string
	if s.next(func(socket instance) { got = append(got, socket.Address) }); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestEachRealSocketIsFoundOnce(t *testing.T) {
	dir, rootfs := sourcetest.ShortDir(t), sourcetest.ShortDir(t)
	direct, link, mounted, file, late := dir+"/a", dir+"/link", dir+"/b", dir+"/file", dir+"/late"
	sourcetest.ListenAt(t, direct)
	sourcetest.ListenAt(t, rootfs+mounted)
	if err := errors.Join(os.Symlink(direct, link), os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}

	search := searchIn(t, only(node.Containerd), rootfs, direct, link, mounted, file, late)
	expectNext(t, search, direct, rootfs+mounted)
	expectNext(t, search)

	sourcetest.ListenAt(t, late)
	expectNext(t, search, late)
}

func TestGivenAddressesReplaceTheSearch(t *testing.T) {
	dir := sourcetest.ShortDir(t)
	sourcetest.ListenAt(t, dir+"/usual")
	search := searchIn(t, only(node.Containerd, dir+"/absent", "unix://"+dir+"/absent"), "", dir+"/usual")
	expectNext(t, search, dir+"/absent")
	if _, err := search.found[0].Dial(t.Context()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "--containerd.address") {
		t.Errorf("dialling it: %v", err)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		runtime node.Runtime
		address string
		ok      bool
	}{
		{node.Containerd, "/run/a:b.sock", true},
		{node.Containerd, "unix:///run/a.sock", true},
		{node.Containerd, "unix:/run/a.sock", true},
		{node.Containerd, "unix://", false},
		{node.Containerd, "", false},
		{node.Containerd, "tcp://localhost:1", false},
		{node.Docker, "tcp://localhost:1", true},
		{node.Docker, "tcp://localhost", false},
		{node.Docker, "localhost:1", false},
		{node.Docker, "ssh://user@example.test", false},
	} {
		_, err := newSearch(only(c.runtime, c.address).Enabled(), "")
		if (err == nil) != c.ok || err != nil && !strings.Contains(err.Error(), "unix://PATH") {
			t.Errorf("%s at %q: %v", c.runtime, c.address, err)
		}
	}
}

func TestStartSaysThatThereIsNoRuntime(t *testing.T) {
	for enabled, want := range map[node.Runtime]int{node.Docker: 1, "none": 0} {
		var log bytes.Buffer
		logger, config := slog.New(slog.NewTextHandler(&log, nil)), only(enabled)
		for i := range config.Runtimes {
			config.Runtimes[i].Sockets, config.Runtimes[i].UserSocket = []string{t.TempDir() + "/absent"}, ""
		}
		stop, err := Start(t.Context(), node.New(node.Config{Logger: logger}), config, Machine{Paths: host.Paths{Rootfs: t.TempDir()}}, time.Minute, logger)
		if err != nil {
			t.Fatal(err)
		}
		if stop(); strings.Count(log.String(), "--docker.address or --podman.address") != want {
			t.Errorf("with %s, the log is:\n%s", enabled, &log)
		}
	}
}

func TestSignsOfPodman(t *testing.T) {
	signs := map[string]bool{"/usr/bin/docker": false, "/run/user/4242/other": false, "/usr/bin/podman": true, "/run/libpod": true}
	for file, want := range signs {
		rootfs := t.TempDir()
		if err := os.MkdirAll(rootfs+file, 0o755); err != nil {
			t.Fatal(err)
		}
		if got := searchIn(t, only(node.Podman), rootfs).hasSigns(); got != want {
			t.Errorf("with %s: got %v", file, got)
		}
		if searchIn(t, only(node.Docker), rootfs).hasSigns() {
			t.Errorf("%s counts while Podman is turned off", file)
		}
	}
}

func TestEachUserHasOnePodman(t *testing.T) {
	search := searchIn(t, only(node.Podman), "", "/run/podman/podman.sock")
	var got []string
	for _, c := range []follow.Cgroup{{Prefix: "libpod"}, {Prefix: "libpod-payload"}, {Prefix: "libpod", Owner: 1000}, {Prefix: "docker", Owner: 1001}} {
		search.noteCgroup(c, func(i instance) { got = append(got, fmt.Sprint(i.user, " ", i.Address)) })
	}
	if want := []string{"0 /run/podman/podman.sock", "1000 /run/user/1000/podman/podman.sock"}; !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
}

func TestPodmansStoreIsFoundWithoutASource(t *testing.T) {
	rootfs := t.TempDir()
	if err := os.MkdirAll(rootfs+"/var/lib/containers/storage/libpod", 0o755); err != nil {
		t.Fatal(err)
	}
	if got := searchIn(t, only(node.Podman), rootfs).installedStores(); len(got) != 1 || got[0].Runtime != node.Podman {
		t.Errorf("got %+v", got)
	}
	if got := searchIn(t, only(node.Docker), rootfs).installedStores(); got != nil {
		t.Errorf("with Podman turned off: %+v", got)
	}
}
