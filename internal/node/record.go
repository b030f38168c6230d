package node

import "time"

// Runtime names a kind of source. It is the value of the label "runtime".
type Runtime string

// The runtimes that the exporter has a source for.
const (
	Containerd Runtime = "containerd"
	CRIO       Runtime = "crio"
	Docker     Runtime = "docker"
	LXC        Runtime = "lxc"
	Podman     Runtime = "podman"
	// Systemd has services, which are shown as containers.
	Systemd Runtime = "systemd"
	// Kubernetes is the API server, which describes pods and runs nothing.
	Kubernetes Runtime = "kubernetes"
)

// State is where a container is in its life.
type State string

// The states of a container. A paused one is Running.
const (
	Unknown    State = ""           // a record with no task and no exit that was seen
	Created    State = "created"    // it should run, and never has
	Running    State = "running"    // its main process lives
	Restarting State = "restarting" // it ended, and its runtime will start it again
	Exited     State = "exited"     // it ended
)

// Health is the verdict of a container's own health check.
type Health string

// The verdicts of a health check.
const (
	NoCheck   Health = ""
	Starting  Health = "starting"
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
)

// Record is what a runtime says of one container, apart from its runs. Once sent it is
// shared, and neither it nor its maps and slices may change: send a changed copy.
type Record struct {
	Runtime Runtime
	// Namespace is where ID is unique: containerd's namespace, the uid of a rootless
	// container's user, or both as "uid/namespace". Other containers have none.
	Namespace string
	// NameScope is set if another container of the same runtime and user can have its name. It tells them apart.
	NameScope string
	// User and UID are set for a rootless container. That user controls the rest of the record.
	User   string
	UID    uint32
	ID     string
	Name   string
	Image  string
	Labels map[string]string
	// AnnotatedIntent is set for a sandbox whose pod has the annotation [LabelKind].
	AnnotatedIntent Intent
	// Env holds only the variables that the user allowed.
	Env map[string]string

	// Cgroups lists where its cgroup may be, the likeliest first: an absolute path,
	// or the last elements of one. See [CgroupPaths].
	Cgroups []string
	// CgroupRoot, if set, is a cgroup that its own must be below.
	CgroupRoot string
	// Unit is the systemd unit that creates a new container for each run, as a Quadlet does.
	Unit string
	// Starter is set if another unit may run it.
	Starter Starter
	// Handler names its OCI runtime, such as runc or runsc, where that is known.
	Handler string
	// CPUShares is what its spec asks for, or 0.
	CPUShares uint64
	// MemoryLimit is its spec's in bytes, or 0 if it has none or that is not known.
	MemoryLimit uint64
	// OOMGroup is true if its spec has an OOM kill end all its processes (memory.oom.group).
	OOMGroup bool
	Volumes  []Volume
	// VolumeNames has all its named volumes, the read-only ones too. It is nil unless Podman's socket has told.
	VolumeNames []string
	// Layer is the host's directory that its writes go to, where the runtime names one.
	Layer string
	Logs  Logs

	// HasRestartPolicy is true if its runtime may start it again, and RemovesItself if that removes it at its exit.
	HasRestartPolicy, RemovesItself bool
	Client                          Client

	State     State
	Paused    bool
	CreatedAt time.Time
	// Restarts is the runtime's count; under Kubernetes, the number of this attempt.
	Restarts int
	// RestartsUnknown is true if the runtime has yet to give that count, or keeps none.
	RestartsUnknown bool
	Health          Health
	// FailedChecks is the streak of failures while it is Unhealthy, and CheckExitCode is of the
	// last, or [NoExitCode].
	FailedChecks, CheckExitCode int
	// ImageChanged is true if Image now names another image than the one that runs.
	ImageChanged bool

	// These are for a systemd service. OnlyExplains is true if the user has not named it, IsJob if it is meant to
	// end, and StaysFailed until it is started again or reset.
	OnlyExplains, IsJob, StaysFailed bool
}

// SetHealth takes a health check's verdict. It ignores any but the three that Docker defines.
func (c *Record) SetHealth(verdict Health, failedChecks, exitCode int) {
	c.Health = NoCheck
	c.FailedChecks = 0
	c.CheckExitCode = 0
	switch verdict {
	case Unhealthy:
		c.Health = verdict
		c.FailedChecks = failedChecks
		c.CheckExitCode = exitCode
	case Starting, Healthy:
		c.Health = verdict
	case NoCheck:
	}
}

// Volume is a volume, bind mount or tmpfs that a container may write to.
type Volume struct {
	// Source is the path on the host. A tmpfs has none.
	Source string
	// Destination is the path inside the container.
	Destination string
	// Name is set if the runtime or the kubelet manages it, and not for a bind mount.
	Name string
}

// Logs is the files of a container's output, rotated ones too: those in the host's Dir whose
// names begin with Prefix. Dir is empty if there are none.
type Logs struct{ Dir, Prefix string }

// Key identifies a container on a node.
type Key struct {
	Runtime       Runtime
	Namespace, ID string
}

// Key returns the container's identity.
func (c *Record) Key() Key { return Key{Runtime: c.Runtime, Namespace: c.Namespace, ID: c.ID} }
