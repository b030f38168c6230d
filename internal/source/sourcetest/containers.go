package sourcetest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"container_exporter/internal/node"
)

// Container is a record, and what its source has said of its runs. Restarts is its service's count.
type Container struct {
	node.Record
	// PID is 0 once it has ended. StartedAt is of its last run.
	PID       int
	StartedAt time.Time
	// Exit is the last, and stays when the container runs again.
	Exit *node.Exit
	// OOMAt is of the last run that had such an event.
	OOMAt time.Time
}

// Containers returns what the node holds, by id, or by "namespace/id" for containerd's.
func (r *Run) Containers() map[string]Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := r.node.Snapshot()
	oomAt := map[node.Key]time.Time{}
	for _, event := range r.events {
		switch event := event.(type) {
		case node.OOMKilled:
			oomAt[event.Key] = event.At
		case node.Removed:
			delete(oomAt, event.Key)
		}
	}
	all := map[string]Container{}
	for _, c := range snapshot.Containers() {
		flat := Container{Record: *c.Record, PID: c.PID(), OOMAt: oomAt[c.Key()]}
		flat.Restarts = c.RestartCount()
		if last := c.LastRun(); last != nil {
			flat.StartedAt = last.StartedAt
		}
		for _, run := range c.Runs {
			if run.Exit != nil {
				flat.Exit = run.Exit
			}
		}
		name := c.ID
		if c.Runtime == node.Containerd {
			name = filepath.Join(c.Namespace, c.ID)
		}
		all[name] = flat
	}
	return all
}

// Await waits until the container is there and holds is true of it, and returns it.
func (r *Run) Await(t T, name string, holds func(Container) bool) Container {
	t.Helper()
	var c Container
	Eventually(t, func() error {
		var ok bool
		c, ok = r.Containers()[name]
		if !ok || !holds(c) {
			return fmt.Errorf("%s is not as awaited: %+v, with the exit %+v", name, c, c.Exit)
		}
		return nil
	})
	return c
}

// AwaitGone waits until the node no longer holds the container.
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

// exits has one for each run, so an exit that was told as that of two runs is there twice.
func (r *Run) exits(id string) []node.Exit {
	var exits []node.Exit
	byRun := map[node.RunNumber]node.Exit{}
	endContainer := func() {
		for _, number := range slices.Sorted(maps.Keys(byRun)) {
			exits = append(exits, byRun[number])
		}
		clear(byRun)
	}
	for _, event := range r.Events() {
		if exited, ok := event.(node.RunExited); ok && exited.Key.ID == id {
			byRun[exited.Run] = *exited.Exit
		}
		if removed, ok := event.(node.Removed); ok && removed.Key.ID == id {
			endContainer()
		}
	}
	endContainer()
	return exits
}

// History returns every record of a container that the source has given, in order.
func (r *Run) History(id string) []*node.Record {
	var records []*node.Record
	for _, event := range r.Events() {
		if described, ok := event.(node.Described); ok && described.Record.ID == id {
			records = append(records, described.Record)
		}
	}
	return records
}

// HasExit is a condition for [Run.Await].
func HasExit(c Container) bool { return c.Exit != nil }

// In returns a condition for [Run.Await].
func In(state node.State) func(Container) bool {
	return func(c Container) bool { return c.State == state }
}
