package follow

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// supervised is a node with one source.
type supervised struct {
	*node.Node
	feed     *node.Feed
	observer *node.Observer
	log      logBuffer
}

// supervise returns when the source has done all that it can without time passing.
func supervise(t *testing.T, user host.User, source Source) *supervised {
	n := &supervised{}
	n.Node = node.New(node.Config{Logger: slog.New(slog.NewTextHandler(&n.log, nil))})
	n.feed = n.AddFeed(node.Endpoint{Runtime: node.Docker, Address: "memory", User: user.Name})
	n.observer = n.NewObserver(nil, nil)
	var running sync.WaitGroup
	running.Go(func() { Supervise(t.Context(), n.feed, source) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return n
}

// scrape finds no cgroup, and so doubts each running container that names one.
func (n *supervised) scrape() { n.observer.Observe(nil) }

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newEntry() *Entry { return &Entry{} }

// memoryRuntime is a runtime and its [Connection]. It sends no event, and its listing shows only
// ids and states.
type memoryRuntime struct {
	Connection
	session *Session[*Entry]
	cut     chan struct{}

	mu         sync.Mutex
	containers map[string]node.Record
	// readTakes is how long it takes to read each container.
	readTakes      map[string]time.Duration
	frozen, absent bool
}

func newMemoryRuntime(count int) *memoryRuntime {
	r := &memoryRuntime{cut: make(chan struct{}), containers: map[string]node.Record{}, readTakes: map[string]time.Duration{}}
	for i := range count {
		id := fmt.Sprint("c", i)
		r.containers[id] = node.Record{Runtime: node.Docker, ID: id, Name: id, State: node.Running}
	}
	return r
}

func (r *memoryRuntime) do(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *memoryRuntime) changeAll(change func(*node.Record)) {
	r.do(func() {
		for id, c := range r.containers {
			change(&c)
			r.containers[id] = c
		}
	})
}

func (r *memoryRuntime) follow(t *testing.T, user host.User) *supervised {
	return supervise(t, user, New(user, newEntry, r.connect))
}

func (r *memoryRuntime) connect(_ context.Context, session *Session[*Entry]) (Connection, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.absent {
		return nil, fs.ErrNotExist
	}
	r.session = session
	return r, nil
}

func (r *memoryRuntime) Close() {}

func (r *memoryRuntime) Ping(ctx context.Context) error {
	var frozen bool
	r.do(func() { frozen = r.frozen })
	if frozen {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (r *memoryRuntime) Subscribe(ctx context.Context) (receive func() error, err error) {
	return func() error {
		select {
		case <-ctx.Done():
		case <-r.cut:
		}
		return fs.ErrClosed
	}, r.Ping(ctx)
}

func (r *memoryRuntime) List(ctx context.Context) (apply func(), err error) {
	changed, err := r.Changed(ctx)
	return func() {
		for _, key := range changed {
			r.MarkStale(key)
		}
	}, err
}

func (r *memoryRuntime) Changed(context.Context) (changed []node.Key, err error) {
	r.session.Lock()
	known := map[node.Key]node.State{}
	for e := range r.session.Entries() {
		known[e.Key()] = e.State
	}
	r.session.Unlock()
	r.do(func() {
		for _, c := range r.containers {
			if was, ok := known[c.Key()]; !ok || was != c.State {
				changed = append(changed, c.Key())
			}
			delete(known, c.Key())
		}
	})
	return slices.AppendSeq(changed, maps.Keys(known)), nil
}

func (r *memoryRuntime) MarkStale(key node.Key) {
	if key.Namespace == "" {
		r.session.Containers.Mark(key)
	}
}

func (r *memoryRuntime) ReadContainer(ctx context.Context, key node.Key) bool {
	var c node.Record
	var takes time.Duration
	r.do(func() { c, takes = r.containers[key.ID], r.readTakes[key.ID] })
	select {
	case <-ctx.Done():
		return true
	case <-time.After(takes):
	}
	r.session.Lock()
	defer r.session.Unlock()
	if c.ID == "" {
		r.session.Drop(key)
	} else if e := r.session.Add(key); e != nil {
		e.Record = c
		r.session.Publish(e)
	}
	return true
}

func (r *memoryRuntime) ReadImage(context.Context, Image) bool { return true }

var rootAndUser = []host.User{{}, {UID: 1000, Name: "eve"}}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func countWhere(n *supervised, holds func(*node.Record) bool) (count int) {
	for _, c := range n.Snapshot().Containers() {
		if holds(c.Record) {
			count++
		}
	}
	return count
}

func isRenamed(c *node.Record) bool { return c.Name == "renamed" }

func rename(c *node.Record) { c.Name = "renamed" }

func isUp(n *supervised) bool { return n.feed.Endpoint().Up }
