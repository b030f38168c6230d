// Package sourcetest runs a source against a fake runtime, for the sources' tests.
package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"container_exporter/internal/node"
)

// timeout ends the wait of a test that fails. No test that passes depends on it.
const timeout = time.Minute

// T is what a plain test and a property test have in common.
type T interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// ShortDir returns a temporary folder whose path leaves room for a socket's, as a test's own may not.
func ShortDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// ListenAt opens a socket that is closed with the test.
func ListenAt(t T, path string) *net.UnixListener {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // Listening reports a failure.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Eventually waits until check returns nil.
func Eventually(t T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Run is a source that feeds an inventory. Nothing pings it or has it list again, unless the test does.
type Run struct {
	inventory *node.Inventory
	source    node.Source
	// listings counts the connections, each of which lists, and the calls of Reconcile.
	listings atomic.Int64
	// isListed is true once the present connection has given its listing.
	isListed atomic.Bool

	mu      sync.Mutex
	history []*node.Container
}

// eager reconnects a source at once, where the inventory would pause. It is neither an
// [node.Pinger] nor an [node.Reconciler].
type eager struct{ run *Run }

func (e eager) Follow(ctx context.Context, sink node.Sink) error {
	reporter, _ := sink.(node.Reporter)
	for ctx.Err() == nil {
		e.run.listings.Add(1)
		_ = e.run.source.Follow(ctx, listingSink{sink, reporter, e.run})
		e.run.isListed.Store(false)
	}
	return ctx.Err()
}

// listingSink notes when a connection has listed.
type listingSink struct {
	node.Sink
	node.Reporter
	run *Run
}

func (s listingSink) Replace(all []*node.Container) {
	s.run.isListed.Store(true)
	s.Sink.Replace(all)
}

// Follow starts a source, and returns when it has listed.
func Follow(t T, runtime node.Runtime, source node.Source) *Run {
	t.Helper()
	r := &Run{source: source, inventory: node.New(slog.New(slog.DiscardHandler))}
	r.inventory.Watch(func(change node.Change) {
		after := change.After
		r.mu.Lock()
		defer r.mu.Unlock()
		if after != nil {
			r.history = append(r.history, after)
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() {
		cancel()
		r.inventory.Wait()
	})
	r.inventory.Follow(ctx, runtime, "fake", eager{r})
	listing, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	if r.inventory.Settle(listing); listing.Err() != nil {
		t.Fatal("the source gave no listing")
	}
	return r
}

// Reconcile has the source list again, as a scrape does. It fails while the source reconnects.
func (r *Run) Reconcile() error {
	reconciler, ok := r.source.(node.Reconciler)
	if !ok {
		return errors.New("the source cannot list again")
	}
	if !r.isListed.Load() {
		return errors.New("the source has yet to list")
	}
	r.listings.Add(1)
	return reconciler.Reconcile(context.Background(), nil)
}

// ListAgain completes exactly one Reconcile, as soon as the source is connected.
func (r *Run) ListAgain(t T) {
	t.Helper()
	Eventually(t, r.Reconcile)
}

// CheckPing checks that a ping is answered, and fails once its time is up. Only so is a hung runtime noticed.
func (r *Run) CheckPing(t T) {
	t.Helper()
	pinger, ok := r.source.(node.Pinger)
	if !ok {
		t.Fatal("the source cannot be pinged")
	}
	if err := pinger.Ping(context.Background()); err != nil {
		t.Fatal(err)
	}
	late, cancel := context.WithDeadline(context.Background(), time.Now())
	defer cancel()
	if pinger.Ping(late) == nil {
		t.Fatal("a ping with no answer succeeds")
	}
}

// Endpoint returns the state of the source.
func (r *Run) Endpoint() node.Endpoint { return r.inventory.View().Endpoints()[0] }

// Containers returns what the inventory holds, by id, or by "namespace/id" for containerd's.
func (r *Run) Containers() map[string]node.Container {
	all := map[string]node.Container{}
	for _, c := range r.inventory.View().Containers() {
		name := c.ID
		if c.Runtime == node.Containerd {
			name = filepath.Join(c.Namespace, c.ID)
		}
		all[name] = *c
	}
	return all
}

// Await waits until the container is there and holds is true of it, and returns it.
func (r *Run) Await(t T, name string, holds func(node.Container) bool) node.Container {
	t.Helper()
	var c node.Container
	Eventually(t, func() error {
		var ok bool
		if c, ok = r.Containers()[name]; !ok || !holds(c) {
			return fmt.Errorf("%s is not as awaited: %+v, with the exit %+v", name, c, c.Exit)
		}
		return nil
	})
	return c
}

// AwaitGone waits until the inventory no longer holds the container.
func (r *Run) AwaitGone(t T, name string) {
	t.Helper()
	Eventually(t, func() error {
		if c, ok := r.Containers()[name]; ok {
			return fmt.Errorf("%s is still there: %+v", name, c)
		}
		return nil
	})
}

// AwaitExits waits until exactly these exits of a container have been reported, each as it was
// last told. Leave At zero where a read and an event race to give it.
func (r *Run) AwaitExits(t T, id string, want ...node.Exit) {
	t.Helper()
	Eventually(t, func() error {
		got := r.exits(id)
		for i := range min(len(got), len(want)) {
			if want[i].At.IsZero() {
				got[i].At = time.Time{}
			}
		}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(node.Exit{}, "StartedAt")); diff != "" {
			return fmt.Errorf("the exits of %s (-want +got):\n%s", id, diff)
		}
		return nil
	})
}

func (r *Run) exits(id string) []node.Exit {
	var exits []node.Exit
	for _, c := range r.History(id) {
		if c.Exit == nil {
			continue
		}
		if last := len(exits) - 1; last >= 0 && exits[last].At.Equal(c.Exit.At) {
			exits = exits[:last]
		}
		exits = append(exits, *c.Exit)
	}
	return exits
}

// History returns every record of a container that the source has given, in order.
func (r *Run) History(id string) []*node.Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.history), func(c *node.Container) bool { return c.ID != id })
}

// HasExit is a condition for [Run.Await].
func HasExit(c node.Container) bool { return c.Exit != nil }

// In returns a condition for [Run.Await].
func In(state node.State) func(node.Container) bool {
	return func(c node.Container) bool { return c.State == state }
}
