package node

import (
	"slices"
	"time"
)

// Demand is how much the node needs another listing from a runtime.
type Demand int

const (
	// NoDemand holds while nobody scrapes. The source then only follows events.
	NoDemand Demand = iota
	// Routine means that somebody has scraped since the last listing.
	Routine
	// Urgent means that the kernel contradicts what the runtime has said.
	Urgent
)

// Demand returns the present demand, and when the last complete listing began.
func (f *Feed) Demand() (demand Demand, listedAt time.Time) {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	return f.demand, f.listedAt
}

// Asked is signalled when a listing may have become due.
func (f *Feed) Asked() <-chan struct{} { return f.asked }

// BeginListing meets the demand, and returns the containers that must be read in full. [Listed] ends the listing.
func (f *Feed) BeginListing() (doubted []Key) {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	doubted = f.doubted
	f.doubted = nil
	f.demand = NoDemand
	f.listingSince = time.Now()
	return doubted
}

// ask raises the demand. It needs the node's lock, as the other methods below do.
func (f *Feed) ask(demand Demand) {
	if !f.endpoint.IsRuntime() || demand == Routine && (f.demand != NoDemand || !f.endpoint.Up) {
		return
	}
	f.demand = demand
	signal(f.asked)
}

// doubt has a container's runtime asked about it at once.
func (c *container) doubt() {
	key := c.record.Key()
	if c.removedAt.IsZero() && !slices.Contains(c.feed.doubted, key) {
		c.feed.doubted = append(c.feed.doubted, key)
		c.feed.ask(Urgent)
	}
}
