package refresh

import (
	"maps"
	"reflect"
	"slices"

	"container_exporter/inventory"
)

// Publisher tells a sink what has changed during one connection. It gathers records
// until [Publisher.Listed], and passes them on one by one from then. It is not safe
// for concurrent use.
type Publisher struct {
	sink    inventory.Sink
	records map[inventory.Key]*inventory.Container
	listed  bool
}

// NewPublisher returns a publisher that has gathered nothing yet.
func NewPublisher(sink inventory.Sink) *Publisher {
	return &Publisher{sink: sink, records: map[inventory.Key]*inventory.Container{}}
}

// Put publishes a container, unless nothing in it has changed.
func (p *Publisher) Put(c inventory.Container) { p.put(&c, p.listed) }

// PutNow is Put for an exit or an OOM kill, which cannot wait for the listing.
func (p *Publisher) PutNow(c inventory.Container) { p.put(&c, true) }

func (p *Publisher) put(c *inventory.Container, send bool) {
	if reflect.DeepEqual(c, p.records[c.Key()]) {
		return
	}
	p.records[c.Key()] = c
	if send {
		p.sink.Put(c)
	}
}

// Remove withdraws a container, if it was ever put.
func (p *Publisher) Remove(key inventory.Key) {
	if _, ok := p.records[key]; ok && p.listed {
		p.sink.Remove(key)
	}
	delete(p.records, key)
}

// Listed gives the sink what was gathered, as the full listing.
func (p *Publisher) Listed() {
	p.listed = true
	p.sink.Replace(slices.Collect(maps.Values(p.records)))
}
