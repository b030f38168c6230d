package node

import (
	"context"
	"errors"
)

// Source follows one runtime.
type Source interface {
	// Follow makes one connection. It subscribes to events, gives the sink a full
	// listing, and then reports each change until ctx ends or the connection fails.
	// It returns why it stopped, in words that name the remedy where there is one,
	// and is then called again. An error that wraps fs.ErrPermission or
	// context.DeadlineExceeded is counted under that cause.
	Follow(ctx context.Context, sink Sink) error
}

// Pinger is a [Source] that can be asked whether its runtime still answers, since a
// frozen runtime leaves its event stream open. Ping is called beside Follow, after
// the listing. When it fails, the context of Follow is cancelled.
type Pinger interface {
	Ping(ctx context.Context) error
}

// Reconciler is a [Source] that can catch up with changes whose events were lost. Reconcile is
// called beside Follow, after the listing. It compares the records with a cheap listing, and reads
// again those that differ and the doubted ones. When it fails, the context of Follow is cancelled.
type Reconciler interface {
	Reconcile(ctx context.Context, doubted []Key) error
}

// Rootless is a [Source] that can belong to a user other than root.
type Rootless interface {
	// User returns that user's name and the cgroup that holds their containers, or nothing.
	User() (name, cgroupRoot string)
}

// ErrOtherRuntime is wrapped by the error of a source that finds another runtime at its
// address. The inventory then forgets the source.
var ErrOtherRuntime = errors.New("another runtime answers there")

// Reporter takes the faults that leave a runtime up. The [Sink] that an [Inventory] gives a source is one.
type Reporter interface {
	// ReportRecord counts a container's record that cannot be read in full.
	ReportRecord(err error)
	// SetLimitation says what the source does without, and the remedy. nil clears it.
	SetLimitation(err error)
	// ReportLeftOut says that count stopped containers are not followed, because limit others ended later.
	ReportLeftOut(count, limit int)
}

// Sink takes what one [Source] learns. Its methods are safe for concurrent use. Watchers get
// the changes in order if the source makes one call at a time.
type Sink interface {
	// Replace gives the full listing, and marks the runtime as up.
	Replace(all []*Container)
	// Put adds or replaces one container. Each exit gets a Put of its own, however
	// soon the container is restarted or removed.
	Put(c *Container)
	// Remove reports that the runtime has forgotten a container.
	Remove(key Key)
	// SetResources replaces the counted resources that this source knows the node to have. nil
	// means that it does not know them.
	SetResources(all []Resource)
	// SetHoldings replaces what this source knows to be held of them.
	SetHoldings(all []Holding)
}

// Cause is a kind of failure to follow a runtime.
type Cause string

// The causes that failures are counted under.
const (
	Unavailable Cause = "unavailable"
	Timeout     Cause = "timeout"
	Permission  Cause = "permission"
	// Record is one container's record that cannot be read. The runtime stays up.
	Record Cause = "record"
)

// Endpoint is the state of the connection to one [Source].
type Endpoint struct {
	Runtime Runtime
	Address string
	// User is set for a user's own runtime.
	User string
	Up   bool
	// Err is why it is not up. It is nil during the first attempt.
	Err      error
	Failures map[Cause]uint64
	// RecordErr and Limitation are the last that the source gave its [Reporter].
	RecordErr, Limitation error
}

// IsRuntime is false for the API server, which describes containers and runs none.
func (e Endpoint) IsRuntime() bool { return e.Runtime != Kubernetes }

// mayAnswer is true unless the runtime has failed, other than by being slow.
func (e Endpoint) mayAnswer() bool {
	return e.IsRuntime() && (e.Err == nil || causeOf(e.Err) == Timeout)
}
