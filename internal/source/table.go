package source

import (
	"container_exporter/internal/node"
	"container_exporter/internal/source/containerd"
	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/docker"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/lxc"
	"container_exporter/internal/source/podman"
)

// Runtime is one row of the table of runtimes. Each row gets the flag --NAME.enabled and doctor's checks.
// One with sockets also gets a search for them, --NAME.address and --NAME.env.allow.
type Runtime struct {
	Name node.Runtime
	// Title is the name as its makers write it.
	Title string
	// Sockets lists its usual sockets. AllowsTCP is true if a user may give a tcp:// address.
	Sockets   []string
	AllowsTCP bool
	// UserSocket is the socket of a user's own instance, below /run/user/UID.
	UserSocket string
	// CgroupPrefix begins the names of its containers' cgroups, which is how doctor knows them.
	CgroupPrefix string
	// Eventless is true if it needs a [follow.Watcher] for events.
	Eventless bool
	// Owns is set if it needs no socket. Each user who has a cgroup that it owns has an instance.
	Owns func(follow.Cgroup) bool
	// Signs lists files that show such a runtime to be installed or in use, and UserSign is one below
	// /run/user/UID. With any of them, the cgroup tree is watched for its first container.
	Signs    []string
	UserSign string
	// FindStore is set if root's store can be found with no socket and no container. It returns a zero one for none.
	FindStore func(rootfs string) node.Store
	// Flags lists its further flags.
	Flags []Flag
	New   func(follow.Socket, follow.Options) follow.Source
}

// HasSocket is false for a runtime that is known by its cgroups alone.
func (r Runtime) HasSocket() bool { return len(r.Sockets) > 0 }

// Flag is a flag --RUNTIME.NAME that takes a list.
type Flag struct {
	Name, Placeholder, Help string
	Value                   func(*follow.Options) *[]string
}

// Runtimes returns the table of runtimes.
func Runtimes() []Runtime {
	return []Runtime{
		{
			Name: node.Containerd, Title: "containerd", New: containerd.New, CgroupPrefix: "cri-containerd",
			Sockets: []string{
				"/run/containerd/containerd.sock",
				"/run/k3s/containerd/containerd.sock", // RKE2 too.
				"/run/k0s/containerd.sock",
				"/var/snap/microk8s/common/run/containerd.sock",
				"/run/docker/containerd/containerd.sock",
				"/run/snap.docker/containerd/containerd.sock",
			},
			UserSocket: "containerd/containerd.sock",
			Flags: []Flag{{
				Name: "namespace", Placeholder: "NAMES", Help: "containerd's namespaces to follow; all if not given.",
				Value: func(o *follow.Options) *[]string { return &o.Namespaces },
			}},
		},
		{
			Name: node.CRIO, Title: "CRI-O", New: cri.New, CgroupPrefix: "crio",
			Sockets: []string{"/run/crio/crio.sock"}, Eventless: true,
		},
		{
			Name: node.Docker, Title: "Docker", New: docker.New, CgroupPrefix: "docker",
			Sockets: []string{"/run/docker.sock"}, AllowsTCP: true, UserSocket: "docker.sock",
		},
		// It has no signs, so a node pays nothing until a scrape finds a guest.
		{Name: node.LXC, Title: "LXC", New: lxc.New, Eventless: true, Owns: lxc.Owns},
		{
			Name: node.Podman, Title: "Podman", New: podman.New, CgroupPrefix: "libpod",
			Sockets: []string{"/run/podman/podman.sock"}, UserSocket: "podman/podman.sock", Eventless: true, Owns: podman.Owns,
			Signs: []string{
				"/usr/bin/podman",
				"/usr/local/bin/podman",
				"/run/libpod",     // Any command of root's makes it, wherever the program is.
				"/var/run/libpod", // The same, in a container that has only the host's /var/run.
			},
			UserSign: "libpod", FindStore: podman.FindStore,
		},
	}
}
