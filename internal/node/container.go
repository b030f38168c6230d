// Package node knows who is running. Sources follow their runtimes in the
// background and feed an [Inventory], which hands out immutable views of the
// node's containers, indexed by cgroup path.
package node

import "time"

// Runtime names a kind of [Source]. It is the value of the label "runtime".
type Runtime string

// The runtimes that the exporter has a source for.
const (
	Containerd Runtime = "containerd"
	CRIO       Runtime = "crio"
	Docker     Runtime = "docker"
	Podman     Runtime = "podman"
	// Kubernetes is the API server. Its records run nothing: each adds a
	// [PodStatus] to a runtime's container, or represents one not yet created.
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

// Container is what a runtime says of one container. Once given to a [Sink] it is
// shared, and neither it nor its maps and slices may change: send a changed copy.
type Container struct {
	Runtime Runtime
	// Namespace is where ID is unique: containerd's namespace, or the uid of a rootless
	// container's user. Other containers have none.
	Namespace string
	// User and UID are set for a rootless container. That user controls the rest of the record.
	User   string
	UID    uint32
	ID     string
	Name   string
	Image  string
	Labels map[string]string
	// Env holds only the variables that the user allowed.
	Env map[string]string

	// Cgroups lists where its cgroup may be, the likeliest first: an absolute path,
	// or the last elements of one. See [CgroupPaths].
	Cgroups []string
	// CgroupRoot, if set, is a cgroup that its own must be below.
	CgroupRoot string
	// Unit is the systemd unit that creates a new container for each run, as a Quadlet does.
	Unit string
	// Handler names its OCI runtime, such as runc or runsc, where that is known.
	Handler string
	// PID is its main process in the host's PID namespace, from its creation until its exit.
	PID int
	// CPUShares is what its spec asks for, or 0.
	CPUShares uint64
	// OOMGroup is true if its spec has an OOM kill end all its processes (memory.oom.group).
	OOMGroup bool
	Volumes  []Volume
	// Layer is the host's directory that its writes go to, where the runtime names one.
	Layer string
	Logs  Logs

	State     State
	Paused    bool
	CreatedAt time.Time
	// StartedAt is zero where the runtime does not record it.
	StartedAt time.Time
	// Exit is the last exit, and stays when the container runs again.
	Exit *Exit
	// Restarts is the runtime's count; under Kubernetes, the number of this attempt.
	Restarts int
	// RestartsUnknown is true if the runtime has yet to give that count.
	RestartsUnknown bool
	// OOMAt is when the runtime last told that a process in it ran out of memory.
	OOMAt  time.Time
	Health Health
	// FailedChecks is the streak of failures while it is Unhealthy, and CheckExitCode is of the
	// last, or [NoExitCode].
	FailedChecks, CheckExitCode int
	// ImageChanged is true if Image now names another image than the one that runs.
	ImageChanged bool

	// RemovedAt is set by the inventory, on a container that its runtime has forgotten.
	RemovedAt time.Time
	// Pod is set on the records of [Kubernetes] alone.
	Pod *PodStatus
}

// SetHealth takes a health check's verdict. It ignores any but the three that Docker defines.
func (c *Container) SetHealth(verdict Health, failedChecks, exitCode int) {
	c.Health, c.FailedChecks, c.CheckExitCode = NoCheck, 0, 0
	switch verdict {
	case Unhealthy:
		c.Health, c.FailedChecks, c.CheckExitCode = verdict, failedChecks, exitCode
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

// Exit is how a container's main process ended.
type Exit struct {
	// Code is [NoExitCode] if the runtime lost it.
	Code int
	// At tells one exit from the next, so it is the same in every record of one exit.
	At time.Time
	// StartedAt is when the run began, or zero if that is not known.
	StartedAt time.Time
	// Requested is true if the runtime recorded a request for the stop.
	Requested bool
	// RestartCancelled is true if a stop came only afterwards, while it waited to be restarted.
	RestartCancelled bool
	// Watched is true if such a request could not have been missed: the runtime records them,
	// and its events were followed at the time.
	Watched bool
	// NotStarted is true if the process never ran. At may then be only when that was noticed.
	NotStarted bool
	// OOMKilled is the runtime's own verdict. Runtimes miss some kills, and also
	// give this verdict when only a child was killed, at any earlier time.
	OOMKilled bool
	// Message is the runtime's error, if the container could not be started.
	Message string
}

// NoExitCode is the code of an [Exit] whose real one is not known.
const NoExitCode = -1

// Killed tells whether the code is that of SIGKILL, which the OOM killer sends.
func (e *Exit) Killed() bool { return e.Code == 128+9 }

// Key identifies a container on a node.
type Key struct {
	Runtime       Runtime
	Namespace, ID string
}

// Key returns the container's identity.
func (c *Container) Key() Key { return Key{c.Runtime, c.Namespace, c.ID} }
