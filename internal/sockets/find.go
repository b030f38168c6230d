package sockets

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"container_exporter/inventory"
)

// searchInterval is how often the usual places are searched for a late runtime.
const searchInterval = 4 * time.Second

// Config says which sockets to look for.
type Config struct {
	// Rootfs is where the host's root is mounted, if it is.
	Rootfs string
	// Given holds the user's addresses. They replace the search for their runtime.
	Given map[inventory.Runtime][]string
	// Runtimes lists the runtimes that are enabled.
	Runtimes []inventory.Runtime
	Logger   *slog.Logger
}

// usualPaths lists where a runtime puts its socket.
func usualPaths(runtime inventory.Runtime) []string {
	switch runtime {
	case inventory.Containerd:
		return []string{
			"/run/containerd/containerd.sock",
			"/run/k3s/containerd/containerd.sock", // RKE2 too.
			"/run/k0s/containerd.sock",
			"/var/snap/microk8s/common/run/containerd.sock",
			"/run/docker/containerd/containerd.sock",
			"/run/snap.docker/containerd/containerd.sock",
		}
	case inventory.Docker:
		return []string{"/run/docker.sock"}
	default:
		return nil
	}
}

// Check refuses a given address that could never be dialled.
func (c Config) Check() error {
	for _, runtime := range c.Runtimes {
		for _, address := range c.Given[runtime] {
			if _, _, err := (Socket{Runtime: runtime, Address: address}).parse(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Find returns the given sockets, present or not, and those now in the usual places.
func Find(config Config) []Socket {
	return newSearch(config, usualPaths).next()
}

// Watch reports what [Find] returns before it returns, and from then until ctx ends
// each socket that appears later. A socket is reported once, even if it is replaced.
func Watch(ctx context.Context, config Config, found func(Socket)) {
	search := newSearch(config, usualPaths)
	if search.report(found); len(search.found) == 0 && len(config.Runtimes) > 0 {
		config.Logger.Warn("No container runtime found: cgroups are served with their id alone until one starts",
			"remedy", "mount the runtime's socket, or name it with --containerd.address or --docker.address")
	}
	go search.repeat(ctx, searchInterval, found)
}

// search remembers which sockets have been seen.
type search struct {
	wanted []candidate
	found  []Socket
}

type candidate struct {
	Socket
	given bool
}

func newSearch(config Config, usual func(inventory.Runtime) []string) *search {
	var s search
	for _, runtime := range config.Runtimes {
		addresses, given := config.Given[runtime], true
		if len(addresses) == 0 {
			addresses, given = usual(runtime), false
		}
		for _, address := range addresses {
			s.wanted = append(s.wanted, candidate{Socket{runtime, address, config.Rootfs}, given})
		}
	}
	return &s
}

func (s *search) repeat(ctx context.Context, interval time.Duration, found func(Socket)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for len(s.wanted) > 0 {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.report(found)
		}
	}
}

func (s *search) report(found func(Socket)) {
	for _, socket := range s.next() {
		found(socket)
	}
}

// next returns the sockets that no earlier call has.
func (s *search) next() []Socket {
	before := len(s.found)
	s.wanted = slices.DeleteFunc(s.wanted, func(c candidate) bool {
		if !c.given {
			path, ok := locate(c.Address, c.rootfs)
			if !ok {
				return false
			}
			c.Address = path
		}
		if !slices.ContainsFunc(s.found, c.sameAs) {
			s.found = append(s.found, c.Socket)
		}
		return true
	})
	return s.found[before:]
}

// locate returns the first path by which a socket of the host can be seen.
func locate(onHost, rootfs string) (string, bool) {
	for _, path := range accessPaths(onHost, rootfs) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Type() == fs.ModeSocket {
			return path, true
		}
		if errors.Is(err, fs.ErrPermission) {
			// The runtime's directory is there, and closed to us: Dial names the remedy.
			if _, err := os.Stat(filepath.Dir(path)); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

// sameAs tells whether two addresses lead to one socket, by a link or a mount.
func (s Socket) sameAs(other Socket) bool {
	_, ours, _ := s.parse()
	_, theirs, _ := other.parse()
	if s.Runtime != other.Runtime || ours == "" {
		return false
	}
	for _, a := range accessPaths(ours, s.rootfs) {
		for _, b := range accessPaths(theirs, other.rootfs) {
			if a == b || sameFile(a, b) {
				return true
			}
		}
	}
	return false
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
