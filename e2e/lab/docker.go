package lab

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// imageStore is where Docker keeps its images.
type imageStore uint8

const (
	defaultStore imageStore = iota // a graph driver before Docker 29, and containerd's store since
	graphDriver
	containerdStore
)

// StartDocker starts dockerd with [Image] in it, and containerd unless that runs.
// Containers reach each other over its bridge; no port can be published but by proxy.
// It keeps its images in containerd's store in the [Latest] guest, on a graph driver
// if DOCKER_GRAPH_DRIVER is 1, and otherwise where its version does by default.
func StartDocker(tb testing.TB, flags ...string) *Daemon {
	tb.Helper()
	switch {
	case InLatest():
		return startDocker(tb, containerdStore, flags)
	case os.Getenv(envGraphDriver) == "1":
		return startDocker(tb, graphDriver, flags)
	default:
		return startDocker(tb, defaultStore, flags)
	}
}

// StartDockerOnGraphDriver is [StartDocker] with Docker's own image store on every node.
func StartDockerOnGraphDriver(tb testing.TB) *Daemon {
	tb.Helper()
	return startDocker(tb, graphDriver, nil)
}

// DockerOnContainerdStore tells whether the running Docker keeps its images in containerd's store.
func DockerOnContainerdStore(tb testing.TB) bool {
	tb.Helper()
	return strings.Contains(Docker(tb, "info", "--format={{.DriverStatus}}"), "io.containerd.snapshotter.v1")
}

func startDocker(tb testing.TB, store imageStore, flags []string) *Daemon {
	tb.Helper()
	Need(tb, "dockerd", "docker")
	StartContainerd(tb)
	d := &Daemon{owner: tb, probe: []string{"docker", "version"}}
	d.command = slices.Concat([]string{"dockerd"}, dockerdFlags(DockerMajor(tb), store), flags)
	d.Start(tb)
	if store != defaultStore && DockerOnContainerdStore(tb) != (store == containerdStore) {
		tb.Fatalf("%v is on the wrong image store", d.command)
	}
	Command(tb, "docker", "load", "--input", ImageArchive(tb))
	return d
}

func dockerdFlags(major int, store imageStore) []string {
	flags := []string{"--containerd", ContainerdSocket, "--iptables=false", "--ip6tables=false"}
	if !InGuest() && major < 24 {
		flags = append(flags, "--oom-score-adjust=0") // It would lower its score, which a sandbox may not.
	}
	if !InGuest() && major >= 29 {
		flags = append(flags, "--feature=time-namespaces=false") // Debian 12's runc has none.
	}
	if store == containerdStore {
		flags = append(flags, "--feature=containerd-snapshotter=true")
	}
	if store == graphDriver && major >= 29 {
		flags = append(flags, "--feature=containerd-snapshotter=false")
	}
	return flags
}

// DockerMajor returns the major version of the node's dockerd.
func DockerMajor(tb testing.TB) int {
	tb.Helper()
	var major int
	version := Command(tb, "dockerd", "--version")
	if _, err := fmt.Sscanf(version, "Docker version %d.", &major); err != nil {
		tb.Fatalf("dockerd has no version number: %s", version)
	}
	return major
}
