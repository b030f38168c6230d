package source

import (
	"container_exporter/internal/source/containerd"
	"container_exporter/internal/source/docker"
	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

// Runtime is one row of the table of runtimes. Each row gets the flags --NAME.enabled,
// --NAME.address and --NAME.env.allow, a search for its sockets, and doctor's checks.
type Runtime struct {
	Name inventory.Runtime
	// Title is the name as its makers write it.
	Title string
	// Sockets lists its usual sockets. AllowsTCP is true if a user may give a tcp:// address.
	Sockets   []string
	AllowsTCP bool
	// Flags lists its further flags.
	Flags []Flag
	New   func(follow.Socket, follow.Options) inventory.Source
}

// Flag is a flag --RUNTIME.NAME that takes a list.
type Flag struct {
	Name, Placeholder, Help string
	Value                   func(*follow.Options) *[]string
}

// Runtimes returns the table of runtimes.
func Runtimes() []Runtime {
	return []Runtime{
		{
			Name: inventory.Containerd, Title: "containerd", New: containerd.New,
			Sockets: []string{
				"/run/containerd/containerd.sock",
				"/run/k3s/containerd/containerd.sock", // RKE2 too.
				"/run/k0s/containerd.sock",
				"/var/snap/microk8s/common/run/containerd.sock",
				"/run/docker/containerd/containerd.sock",
				"/run/snap.docker/containerd/containerd.sock",
			},
			Flags: []Flag{{"namespace", "NAMES", "containerd's namespaces to follow; all if not given.",
				func(o *follow.Options) *[]string { return &o.Namespaces }}},
		},
		{Name: inventory.Docker, Title: "Docker", New: docker.New, Sockets: []string{"/run/docker.sock"}, AllowsTCP: true},
	}
}

// Unsupported returns the runtimes without a source that have a socket on this node. Sockets
// holds that one.
func Unsupported(rootfs string) (found []Runtime) {
	for _, runtime := range []Runtime{
		{Title: "CRI-O", Sockets: []string{"/run/crio/crio.sock"}},
		{Title: "Podman", Sockets: []string{"/run/podman/podman.sock"}},
	} {
		if path, ok := follow.Locate(runtime.Sockets[0], rootfs); ok {
			found = append(found, Runtime{Title: runtime.Title, Sockets: []string{path}})
		}
	}
	return found
}
