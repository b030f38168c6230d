// Package collector turns a node's cgroups and containers into metrics. One table says
// which families there are, which files each needs, and how its series are found.
//
// A scrape takes one reading of the kernel, which scrapes that overlap share, and then
// goes through the table. Programs use this package for the names of its groups; package app runs it.
package collector

import (
	"io"
	"sync"

	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
	"container_exporter/internal/status"
)

// Collector serves the metrics of one node. It is safe for concurrent use.
type Collector struct {
	scanner  *scanner
	reporter *status.Reporter
	writers  sync.Pool

	mu         sync.Mutex
	inProgress *reading
	taken      chan struct{} // Closed when that one is complete.
	// unused is a reading whose buffers the next one reuses. A sync.Pool would keep one for each CPU.
	unused *reading
	closed bool
}

// New returns a collector.
func New(config Config) (*Collector, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	c := &Collector{scanner: newScanner(config), writers: sync.Pool{New: func() any { return new(exposition.Writer) }}}
	c.reporter = status.NewReporter(config.Cgroups, c.readForReport)
	return c, nil
}

// Close closes all files, and ends what runs in the background.
func (c *Collector) Close() error {
	c.mu.Lock()
	taken := c.taken
	wasClosed := c.closed
	c.closed = true
	c.mu.Unlock()
	if taken != nil {
		<-taken
	}
	if !wasClosed {
		c.scanner.close()
	}
	return nil
}

// Snapshot takes a reading, which writeText streams in Prometheus' text format, version 0.0.4, any
// number of times and with no lock held. Call release once, after the last writeText has returned.
func (c *Collector) Snapshot() (writeText func(io.Writer) error, release func()) {
	r := c.acquire(c.scanner.parts)
	writeText = func(out io.Writer) error { return c.writeText(r, out) }
	release = func() { c.release(r) }
	return writeText, release
}

func (c *Collector) writeText(r *reading, out io.Writer) error {
	w, _ := c.writers.Get().(*exposition.Writer)
	w.Reset(out)
	c.emit(r, w.Sample)
	err := w.Flush()
	w.Reset(nil)
	c.writers.Put(w)
	return err
}

func (c *Collector) emit(r *reading, sink sink) {
	out := &emitter{sink: sink}
	for _, f := range c.scanner.families {
		out.family = &f.Family
		f.series(r, out)
	}
}

// acquire shares the reading that is in progress if that has those parts, or else takes one.
func (c *Collector) acquire(parts cgroupfs.Parts) *reading {
	c.mu.Lock()
	for c.inProgress != nil {
		shared := c.inProgress
		taken := c.taken
		isEnough := shared.parts&parts == parts
		if isEnough {
			shared.users++
		}
		c.mu.Unlock()
		<-taken
		if isEnough {
			return shared
		}
		c.mu.Lock()
	}
	r := c.unused
	if r == nil {
		r = new(reading)
	}
	r.users = 1
	r.parts = parts
	c.unused = nil
	c.inProgress = r
	c.taken = make(chan struct{})
	closed := c.closed
	c.mu.Unlock()

	defer func() { // Even after a panic, or every later scrape would wait for ever.
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inProgress = nil
		close(c.taken)
	}()
	c.scanner.take(r, closed)
	return r
}

func (c *Collector) release(r *reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.users--
	if r.users == 0 {
		c.unused = r
	}
}
