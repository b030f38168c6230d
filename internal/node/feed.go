package node

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// feed is the [Sink] of one source.
type feed struct {
	inv *Inventory
	// settled is closed when the source has first listed or failed.
	settled chan struct{}
	settle  func()
	// wake is signalled when the source may be due for a listing.
	wake chan struct{}

	// These are guarded by inv.mu.
	endpoint   Endpoint
	containers map[Key]*Container
	// statuses holds the records that have a PodStatus. They run nothing, so no watcher gets them.
	statuses  map[Key]*Container
	resources []Resource
	holdings  []Holding
	listings
	recordLoggedAt time.Time

	logLeftOut sync.Once
}

func (inv *Inventory) addFeed(endpoint Endpoint, state listings) *feed {
	endpoint.Failures = map[Cause]uint64{}
	f := &feed{
		inv:        inv,
		settled:    make(chan struct{}),
		wake:       make(chan struct{}, 1),
		endpoint:   endpoint,
		listings:   state,
		containers: map[Key]*Container{},
		statuses:   map[Key]*Container{},
	}
	f.settle = sync.OnceFunc(func() { close(f.settled) })
	inv.update(func() { inv.feeds = append(inv.feeds, f) })
	return f
}

func (f *feed) Replace(all []*Container) {
	listed, statuses := make(map[Key]*Container, len(all)), map[Key]*Container{}
	for _, c := range all {
		if c.Pod != nil {
			statuses[c.Key()] = c
		} else {
			listed[c.Key()] = c
			f.notify(c.Key(), c)
		}
	}
	f.inv.mu.Lock()
	gone := slices.DeleteFunc(slices.Collect(maps.Values(f.containers)), func(c *Container) bool { return listed[c.Key()] != nil })
	f.inv.mu.Unlock()
	for _, c := range gone {
		f.notify(c.Key(), nil)
	}

	var was Endpoint
	f.inv.update(func() {
		for _, c := range gone {
			f.inv.keepRemoved(c, time.Now())
		}
		maps.DeleteFunc(f.inv.removed, func(key Key, _ *Container) bool { return listed[key] != nil })
		f.containers, f.statuses = listed, statuses
		was = f.endpoint
		f.endpoint.Up, f.endpoint.Err, f.listedAt = true, nil, f.connectedAt
	})
	if !was.Up {
		f.inv.logger.Info("Runtime is up", "runtime", was.Runtime, "address", was.Address, "containers", len(all))
	}
	f.settle()
	signal(f.wake) // A doubt may have come during the listing.
}

func (f *feed) Put(c *Container) {
	if c.Pod != nil {
		f.inv.update(func() { f.statuses[c.Key()] = c })
		return
	}
	f.notify(c.Key(), c)
	f.inv.update(func() {
		f.containers[c.Key()] = c
		delete(f.inv.removed, c.Key())
	})
}

func (f *feed) Remove(key Key) {
	f.notify(key, nil)
	f.inv.update(func() {
		if c := f.containers[key]; c != nil {
			delete(f.containers, key)
			f.inv.keepRemoved(c, time.Now())
		}
		if status := f.statuses[key]; status != nil && status.Pod.Deleting {
			f.inv.deletedPods[status.Labels[LabelPodUID]] = time.Now()
			f.inv.forgetRemoved(time.Now())
		}
		if status := f.statuses[key]; status != nil && status.Pod.Failure != nil && len(f.inv.failedPods) < MaxEnded {
			kept := *status
			kept.Pod, kept.RemovedAt = &PodStatus{Failure: status.Pod.Failure, Deleting: true}, time.Now()
			f.inv.failedPods[key] = &kept
		}
		delete(f.statuses, key)
	})
}

// notify calls the watchers, with no lock held.
func (f *feed) notify(key Key, after *Container) {
	f.inv.mu.Lock()
	watchers, change := f.inv.watchers, Change{Before: f.containers[key], After: after}
	subject := cmp.Or(change.After, change.Before)
	change.Twin = subject != nil && f.inv.isDockerTwin(subject)
	f.inv.mu.Unlock()
	if subject == nil {
		return
	}
	for _, changed := range watchers {
		(*changed)(change)
	}
}

func (f *feed) SetResources(all []Resource) { f.inv.update(func() { f.resources = all }) }

func (f *feed) SetHoldings(all []Holding) {
	f.inv.update(func() { f.holdings = append([]Holding{}, all...) }) // Not nil, even if empty.
}

// fail marks the runtime as down. It logs the first failure, and not each retry.
func (f *feed) fail(err error) {
	var was Endpoint
	f.inv.update(func() {
		was = f.endpoint
		f.endpoint.Up, f.endpoint.Err = false, err
		f.count(causeOf(err))
	})
	if was.Err == nil || causeOf(err) == Permission && was.Failures[Permission] == 0 {
		f.inv.logger.Warn("Runtime is down, retrying", "runtime", was.Runtime, "address", was.Address, "err", err)
	}
	f.settle()
}

func (f *feed) count(cause Cause) {
	f.endpoint.Failures = maps.Clone(f.endpoint.Failures) // Views share the old map.
	f.endpoint.Failures[cause]++
}

// ReportRecord logs at most once a minute, since one fault can affect many records.
func (f *feed) ReportRecord(err error) {
	var e Endpoint
	var isDue bool
	f.inv.update(func() {
		f.count(Record)
		f.endpoint.RecordErr, e = err, f.endpoint
		if isDue = time.Since(f.recordLoggedAt) > time.Minute; isDue {
			f.recordLoggedAt = time.Now()
		}
	})
	if isDue {
		f.inv.logger.Warn("Cannot read all of a container's record", "runtime", e.Runtime, "address", e.Address, "err", err)
	}
}

// ReportLeftOut logs only the first report: the count changes with each container that ends.
func (f *feed) ReportLeftOut(count, limit int) {
	f.logLeftOut.Do(func() {
		f.inv.mu.Lock()
		e := f.endpoint
		f.inv.mu.Unlock()
		f.inv.logger.Warn("Runtime has too many stopped containers, leaving out those that ended first; remove those that are not needed",
			"runtime", e.Runtime, "address", e.Address, "limit", limit, "left_out", count)
	})
}

func (f *feed) SetLimitation(err error) {
	var was Endpoint
	f.inv.update(func() {
		was, f.endpoint.Limitation = f.endpoint, err
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			f.count(causeOf(err))
		}
	})
	if err == nil || was.Limitation != nil && causeOf(was.Limitation) == causeOf(err) {
		return
	}
	level := slog.LevelWarn
	if errors.Is(err, fs.ErrNotExist) { // An optional socket is off.
		level = slog.LevelInfo
	}
	f.inv.logger.Log(context.Background(), level, "Runtime is known only in part", "runtime", was.Runtime, "address", was.Address, "err", err)
}

// remove forgets a source that never had containers.
func (f *feed) remove(err error) {
	f.inv.update(func() {
		f.inv.feeds = slices.DeleteFunc(slices.Clone(f.inv.feeds), func(other *feed) bool { return other == f })
	})
	f.inv.logger.Info("Ignoring a socket", "runtime", f.endpoint.Runtime, "address", f.endpoint.Address, "err", err)
}
