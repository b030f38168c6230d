// Package node owns the state of the node: its services, containers, runs and pods, and which
// cgroup is whose. Each source sends it events through a [Feed], and everything else reads its
// immutable snapshots.
//
// A runtime's timestamps are kept to be shown. Every other time here has a monotonic reading, and
// only those and the numbers of runs decide what came first.
package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"container_exporter/internal/monotonic"
)

// Config says what a [Node] may read.
type Config struct {
	Logger *slog.Logger
	// Kernel finds the cgroups of runs. Without one, only the runtimes' word is known.
	Kernel Kernel
	// ReadsRuns has each run watched for its exit, its cgroup read for the [Evidence], and the kernel's log for what is [Logged].
	ReadsRuns bool
}

// Node holds what the sources and the kernel have said. It is safe for concurrent use, and holds
// no lock on its state while it logs or calls the kernel.
type Node struct {
	config                   Config
	nameless, runnersChanged chan struct{}
	// logTurn keeps the readings of the kernel's log in order. It is taken before mu.
	logTurn sync.Mutex

	mu    sync.Mutex
	clock monotonic.Clock
	feeds []*Feed
	// removed has the containers that their runtimes have forgotten, while their runs are of interest.
	removed []*container
	// twinRuns has, by container id, containerd's runs that no exit from Docker has yet accounted for.
	twinRuns map[string][]*run
	pasts    map[pastKey]*past
	// sandboxes and deletedPods are remembered because a pod's containers outlast both.
	sandboxes   map[PodName]*Record
	deletedPods map[PodName]*deletedPod
	// terminations is by container id. It outlasts the pod's status, which has only the last two attempts.
	terminations map[string]Termination
	// podMemories outlasts the pods' statuses, so that no job becomes a service and no label goes while the API server is down.
	podMemories map[PodName]podMemory
	// offered names each counted resource that the node has ever had.
	offered []string
	// installedStores has those that no feed tells of.
	installedStores []Store

	log oomLog

	lastRunID RunID
	expiredAt time.Time
	// snapshot is nil once something has changed.
	snapshot *Snapshot
}

// New returns a node with no sources.
func New(config Config) *Node {
	return &Node{
		config:      config,
		nameless:    make(chan struct{}, 1),
		twinRuns:    map[string][]*run{},
		pasts:       map[pastKey]*past{},
		sandboxes:   map[PodName]*Record{},
		podMemories: map[PodName]podMemory{},
		deletedPods: map[PodName]*deletedPod{},

		terminations:   map[string]Termination{},
		runnersChanged: make(chan struct{}, 1),
	}
}

// Snapshot returns the present state, without waiting for any runtime. It is the same
// pointer for as long as nothing changes.
func (n *Node) Snapshot() *Snapshot {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	if n.snapshot == nil || n.snapshot.validity.hasEnded(now) {
		v := &validity{now: now}
		n.expire(v)
		n.snapshot = n.buildSnapshot(v)
	}
	return n.snapshot
}

// Settle returns when every source has listed or failed once, or when ctx ends.
func (n *Node) Settle(ctx context.Context) {
	n.mu.Lock()
	feeds := n.feeds
	n.mu.Unlock()
	for _, f := range feeds {
		select {
		case <-f.settled:
		case <-ctx.Done():
		}
	}
}

// Nameless is signalled when a container's cgroup has no name, for the one who searches for further runtimes.
func (n *Node) Nameless() <-chan struct{} { return n.nameless }

// update changes the state under the lock.
func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.snapshot = nil
}

// signal never blocks: the channel has room for one signal.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
