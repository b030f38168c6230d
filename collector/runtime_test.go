package collector

import (
	"slices"
	"time"

	"container_exporter/internal/node"
)

// fakeContainer is a record and its last run, as in a fixture's containers.json.
type fakeContainer struct {
	node.Record
	PID int
	// Exit is that of the last run, or of the one before if it runs.
	Exit *node.Exit
}

// running returns a container whose cgroup is /default/NAME.
func running(name string, pid int) *fakeContainer {
	return &fakeContainer{PID: pid, Record: node.Record{
		Runtime: node.Containerd, Namespace: "default", ID: name, Name: name,
		Cgroups: []string{"/default/" + name}, State: node.Running, CreatedAt: longAgo.Add(time.Duration(pid) * time.Second),
	}}
}

func exited(c *fakeContainer, code int) *fakeContainer {
	ended := *c
	ended.State = node.Exited
	ended.Exit = &node.Exit{Code: code, At: time.Now()}
	return &ended
}

// fakeRuntime says what it is told. A container's run is numbered by its process.
type fakeRuntime struct {
	*node.Feed
	keys []node.Key
}

func (r *fakeRuntime) Put(c *fakeContainer) {
	key := c.Key()
	run := node.RunNumber(c.PID + 1)
	events := []node.Event{node.Described{Record: new(c.Record)}}
	switch {
	case c.State == node.Running:
		events = append(events, node.RunStarted{Key: key, Run: run, PID: c.PID})
	case c.Exit != nil:
		events = append(events, node.RunExited{Key: key, Run: run, Exit: c.Exit})
	}
	r.Send(events...)
	r.keys = append(r.keys, key)
}

func (r *fakeRuntime) Remove(key node.Key) { r.Send(node.Removed{Key: key}) }

// Replace gives a listing.
func (r *fakeRuntime) Replace(all []*fakeContainer) {
	r.BeginListing()
	for _, key := range r.keys {
		if !slices.ContainsFunc(all, func(c *fakeContainer) bool { return c.Key() == key }) {
			r.Remove(key)
		}
	}
	r.keys = nil
	for _, c := range all {
		r.Put(c)
	}
	r.Send(node.Listed{})
}
