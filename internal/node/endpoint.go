package node

import (
	"context"
	"errors"
	"io/fs"

	"container_exporter/internal/faults"
)

// Cause is a kind of failure to follow a runtime. It is the value of the label "cause".
type Cause string

// The causes that failures are counted under.
const (
	Permission Cause = "permission"
	// BadRecord is one container's record that cannot be read. The runtime stays up.
	BadRecord   Cause = "record"
	Timeout     Cause = "timeout"
	Unavailable Cause = "unavailable"
)

var causes = []Cause{Permission, BadRecord, Timeout, Unavailable}

// Values lists the causes.
func (Cause) Values() []Cause { return causes }

func causeOf(err error) Cause {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return Permission
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	default:
		return Unavailable
	}
}

// Endpoint is the state of the connection to one source.
type Endpoint struct {
	Runtime Runtime
	Address string
	// User is set for a user's own runtime, and CgroupRoot is then the cgroup that holds their containers.
	User, CgroupRoot string
	// Units is for systemd. IsOptional is true if that is asked only about the units that run containers.
	// No snapshot then has the endpoint, since all else works without it.
	Units      UnitPatterns
	IsOptional bool
	// NamesWorkloads is for the API server. Without it, the workloads in its pods' statuses are not used.
	NamesWorkloads bool

	Up bool
	// Err is why it is down.
	Err      error
	Failures faults.Counts[Cause]
	// RecordErr is that of the last [RecordFailed], and Limitation that of the last [Limited].
	RecordErr, Limitation error
}

// IsConnecting is true until the first answer or failure.
func (e Endpoint) IsConnecting() bool { return !e.Up && e.Err == nil }

// IsRuntime is false for the API server, which describes containers and runs none.
func (e Endpoint) IsRuntime() bool { return e.Runtime != Kubernetes }

// mayAnswer is true unless the runtime has failed, other than by being slow.
func (e Endpoint) mayAnswer() bool {
	return e.IsRuntime() && (e.Err == nil || causeOf(e.Err) == Timeout)
}
