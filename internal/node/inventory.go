package node

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Afterlife is how long a container is remembered after it ended.
	Afterlife = 5 * time.Minute
	// MaxEnded is how many ended containers are shown, and as many of each user's; the oldest go first.
	// A source follows no more stopped containers than that, since the others would not be shown.
	MaxEnded = 1000
	// attemptMemory is Afterlife for a pod's container. It spans two of the kubelet's longest back-offs.
	attemptMemory = 11 * time.Minute
)

// DockerNamespace is where Docker keeps its containers in containerd.
const DockerNamespace = "moby"

// Inventory holds what all sources have said. It is safe for concurrent use.
type Inventory struct {
	logger    *slog.Logger
	following sync.WaitGroup
	nameless  chan struct{}

	mu      sync.Mutex
	feeds   []*feed
	removed map[Key]*Container
	// deletedPods has, by UID, when a pod was last seen being deleted. Its containers outlast its status.
	deletedPods map[string]time.Time
	// failedPods has the statuses of failed pods that were deleted. A controller deletes some at once.
	failedPods map[Key]*Container
	watchers   []*func(Change) // Replaced and never changed, so it can be used without the lock.
	view       *View           // nil once something has changed
}

// New returns an inventory with no sources.
func New(logger *slog.Logger) *Inventory {
	return &Inventory{
		logger: logger, nameless: make(chan struct{}, 1), removed: map[Key]*Container{}, deletedPods: map[string]time.Time{},
		failedPods: map[Key]*Container{},
	}
}

// Change is a change to a runtime's record of a container.
type Change struct {
	// One of the two is nil when the container comes or goes.
	Before, After *Container
	// Twin is true if these are containerd's records of a Docker container. No view shows
	// them, but containerd knows of an exit sooner than Docker does.
	Twin bool
}

// Watch has changed called for each later change, before any view shows it. It is called on
// the source's goroutine, and the source waits for it, so it must be quick.
func (inv *Inventory) Watch(changed func(Change)) { inv.Subscribe(changed) }

// Subscribe is [Inventory.Watch] for a watcher that is later removed, by calling the result.
func (inv *Inventory) Subscribe(changed func(Change)) (unsubscribe func()) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.watchers = append(slices.Clip(inv.watchers), &changed)
	return func() {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.watchers = slices.DeleteFunc(slices.Clone(inv.watchers), func(w *func(Change)) bool { return w == &changed })
	}
}

// View returns the present state, without waiting for any runtime. It is the same
// pointer for as long as nothing changes.
func (inv *Inventory) View() *View {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.forgetRemoved(time.Now()) || inv.view == nil {
		inv.view = inv.buildView()
	}
	return inv.view
}

// update changes the state under the lock.
func (inv *Inventory) update(change func()) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	change()
	inv.view = nil
}

// isDockerTwin tells whether c is containerd's record of a container that Docker will
// name. Showing it meanwhile would store a second set of series, named by its id.
func (inv *Inventory) isDockerTwin(c *Container) bool {
	if c.Runtime != Containerd {
		return false
	}
	asDocker := Key{Runtime: Docker, ID: c.ID}
	for _, f := range inv.feeds {
		if f.endpoint.Runtime != Docker || f.endpoint.User != "" {
			continue
		}
		if f.containers[asDocker] != nil || c.Namespace == DockerNamespace && f.endpoint.mayAnswer() {
			return true
		}
	}
	return inv.removed[asDocker] != nil
}

// keepRemoved remembers how a container ended, once its runtime no longer does.
func (inv *Inventory) keepRemoved(c *Container, now time.Time) {
	if c.Exit == nil || c.State == Running || inv.isDockerTwin(c) {
		return
	}
	kept := *c
	kept.State, kept.RemovedAt = Exited, now
	inv.removed[c.Key()] = &kept
	inv.forgetRemoved(now)
}

// forgetRemoved drops the removed containers that are too old or too many, and tells whether there were any.
func (inv *Inventory) forgetRemoved(now time.Time) bool {
	maps.DeleteFunc(inv.deletedPods, func(_ string, at time.Time) bool { return now.Sub(at) > attemptMemory })
	before := len(inv.removed) + len(inv.failedPods)
	maps.DeleteFunc(inv.failedPods, func(_ Key, c *Container) bool { return now.Sub(c.Pod.Failure.At) > Afterlife })
	maps.DeleteFunc(inv.removed, func(_ Key, c *Container) bool {
		if _, inPod := c.KubernetesPod(); inPod {
			return now.Sub(c.Exit.At) > attemptMemory
		}
		return now.Sub(c.Exit.At) > Afterlife
	})
	if len(inv.removed) > MaxEnded {
		tooOld := pastMaxEnded(slices.Collect(maps.Values(inv.removed)))
		maps.DeleteFunc(inv.removed, func(_ Key, c *Container) bool { return tooOld[c] })
	}
	return len(inv.removed)+len(inv.failedPods) < before
}
