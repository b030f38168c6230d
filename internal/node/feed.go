package node

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Sink takes the events of one source. It is a [Feed.Send].
type Sink func(events ...Event)

// Feed connects one source to the node. Events come in through it, and the node's demand for a
// listing goes out.
type Feed struct {
	node    *Node
	addedAt time.Time
	// settled is closed when the source has first listed or failed.
	settled chan struct{}
	settle  func()
	asked   chan struct{}

	// The node's lock guards the rest.
	endpoint   Endpoint
	containers map[Key]*container
	// pods is by the API server's UID.
	pods map[string]*describedPod
	// resources and holdings are nil unless this source knows them.
	resources []Resource
	holdings  []Holding
	// store is zero until the source has found it.
	store Store

	demand  Demand
	doubted []Key
	// listingSince is when the latest listing began, and listedAt when the last complete one did.
	listingSince, listedAt time.Time
	// recoveredAt is when it last came up after a failure.
	recoveredAt time.Time

	recordLoggedAt time.Time
	leftOutLogged  bool
}

// AddFeed adds a source, which is connecting.
func (n *Node) AddFeed(endpoint Endpoint) *Feed {
	f := &Feed{
		node:       n,
		addedAt:    time.Now(),
		settled:    make(chan struct{}),
		asked:      make(chan struct{}, 1),
		endpoint:   endpoint,
		containers: map[Key]*container{},
		pods:       map[string]*describedPod{},
	}
	f.settle = sync.OnceFunc(func() { close(f.settled) })
	n.update(func() { n.feeds = append(n.feeds, f) })
	return f
}

// Ignore forgets a source that never had containers, and logs why.
func (f *Feed) Ignore(why error) {
	n := f.node
	n.update(func() {
		n.feeds = slices.DeleteFunc(slices.Clone(n.feeds), func(other *Feed) bool { return other == f })
	})
	f.log(slog.LevelInfo, "Ignoring a socket", slog.Any("err", why))
	f.settle()
}

// Endpoint returns the state of the connection.
func (f *Feed) Endpoint() Endpoint {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	return f.endpoint
}

// batch is one call of [Feed.Send], and the work that it leaves for when the lock is released.
type batch struct {
	*Feed
	changed []*container
	after   []func()
}

// Send applies events. No snapshot shows some of them without the others, or an exit without its
// final reading. It reads the kernel, so it takes a little time, and a source makes one call at a time.
func (f *Feed) Send(events ...Event) {
	n := f.node
	b := &batch{Feed: f}
	n.update(func() {
		for _, event := range events {
			if isAboutContainer(event) {
				event.apply(b)
			}
		}
		for _, c := range b.changed {
			c.alignRuns()
		}
	})
	for _, c := range b.changed {
		n.followRuns(c)
	}
	n.update(func() {
		for _, c := range b.changed {
			c.keepOwnKills(n.log.recent)
			c.beforeChange = nil
			n.noteSandbox(c.record)
		}
		// These show at once, so they wait for the containers.
		for _, event := range events {
			if !isAboutContainer(event) {
				event.apply(b)
			}
		}
		n.expireIfDue()
	})
	for _, work := range b.after {
		work()
	}
}

// change returns the container that an event is about, or nil if it was never described.
func (b *batch) change(key Key) *container {
	c := b.containers[key]
	if c != nil && c.beforeChange == nil {
		c.beforeChange = c.freeze()
		b.changed = append(b.changed, c)
	}
	return c
}

func (b *batch) logLater(level slog.Level, message string, details ...slog.Attr) {
	line := newLogLine(level, message, details)
	b.after = append(b.after, func() { b.write(line) })
}

func (f *Feed) log(level slog.Level, message string, details ...slog.Attr) {
	f.write(newLogLine(level, message, details))
}

// logLine is a record that still lacks its runtime.
type logLine struct {
	slog.Record
	details []slog.Attr
}

// newLogLine gives the line the source of its caller's caller.
func newLogLine(level slog.Level, message string, details []slog.Attr) logLine {
	var caller [1]uintptr
	runtime.Callers(3, caller[:])
	return logLine{Record: slog.NewRecord(time.Now(), level, message, caller[0]), details: details}
}

func (f *Feed) write(line logLine) {
	handler := f.node.config.Logger.Handler()
	if !handler.Enabled(context.Background(), line.Level) {
		return
	}
	e := f.Endpoint()
	line.AddAttrs(slog.String("runtime", string(e.Runtime)), slog.String("address", e.Address))
	line.AddAttrs(line.details...)
	_ = handler.Handle(context.Background(), line.Record) // As slog does: there is nowhere to report it.
}
