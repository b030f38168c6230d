package inventory

import (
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

	// changing keeps the source's changes in order while the watchers hear of them.
	changing sync.Mutex

	// These are written under inv.mu; containers also under changing.
	endpoint   Endpoint
	containers map[Key]*Container
	resources  []Resource
	holdings   []Holding
}

func (inv *Inventory) addFeed(runtime Runtime, address string) *feed {
	f := &feed{
		inv:        inv,
		settled:    make(chan struct{}),
		endpoint:   Endpoint{Runtime: runtime, Address: address, Failures: map[Cause]uint64{}},
		containers: map[Key]*Container{},
	}
	f.settle = sync.OnceFunc(func() { close(f.settled) })
	inv.update(func() { inv.feeds = append(inv.feeds, f) })
	return f
}

func (f *feed) Replace(all []*Container) {
	f.changing.Lock()
	defer f.changing.Unlock()
	listed := make(map[Key]*Container, len(all))
	for _, c := range all {
		listed[c.Key()] = c
		f.inv.notify(f.containers[c.Key()], c)
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Values(f.containers)), func(c *Container) bool {
		return listed[c.Key()] != nil
	})
	for _, c := range gone {
		f.inv.notify(c, nil)
	}

	var was Endpoint
	f.inv.update(func() {
		for _, c := range gone {
			f.inv.keepRemoved(c, time.Now())
		}
		maps.DeleteFunc(f.inv.removed, func(key Key, _ *Container) bool { return listed[key] != nil })
		f.containers = listed
		was = f.endpoint
		f.endpoint.Up, f.endpoint.Err = true, nil
	})
	if !was.Up {
		f.inv.logger.Info("Runtime is up", "runtime", was.Runtime, "address", was.Address, "containers", len(all))
	}
	f.settle()
}

func (f *feed) Put(c *Container) {
	f.changing.Lock()
	defer f.changing.Unlock()
	f.inv.notify(f.containers[c.Key()], c)
	f.inv.update(func() {
		f.containers[c.Key()] = c
		delete(f.inv.removed, c.Key())
	})
}

func (f *feed) Remove(key Key) {
	f.changing.Lock()
	defer f.changing.Unlock()
	c := f.containers[key]
	if c == nil {
		return
	}
	f.inv.notify(c, nil)
	f.inv.update(func() {
		delete(f.containers, key)
		f.inv.keepRemoved(c, time.Now())
	})
}

func (f *feed) SetResources(all []Resource) { f.inv.update(func() { f.resources = all }) }

func (f *feed) SetHoldings(all []Holding) {
	f.inv.update(func() { f.holdings = append([]Holding{}, all...) }) // Not nil, even if empty.
}

// fail marks the runtime as down. It logs the way down, and not each retry.
func (f *feed) fail(err error) {
	var was Endpoint
	f.inv.update(func() {
		was = f.endpoint
		f.endpoint.Up, f.endpoint.Err = false, err
		f.endpoint.Failures = maps.Clone(was.Failures) // Views share the old map.
		f.endpoint.Failures[causeOf(err)]++
	})
	if was.Err == nil || causeOf(err) == Permission && was.Failures[Permission] == 0 {
		f.inv.logger.Warn("Runtime is down, retrying", "runtime", was.Runtime, "address", was.Address, "err", err)
	}
	f.settle()
}
