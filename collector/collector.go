// Package collector turns a node's cgroups and containers into metrics. One table says
// which families there are, which files each needs, and how its series are found.
//
// A scrape takes one reading of the kernel, which scrapes that overlap share, and then
// goes through the table. [Collector.WriteText] is the fast way to do so, and
// [Collector.Collect] the one for a [prometheus.Registry]; they give the same series.
package collector

import (
	"io"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
)

// Collector serves the metrics of one node. It is safe for concurrent use.
type Collector struct {
	scanner *scanner
	writers sync.Pool

	mu         sync.Mutex
	inProgress *reading
	taken      chan struct{} // Closed when that one is complete.
	// unused is a reading whose buffers the next one reuses. A sync.Pool would keep one for each CPU.
	unused *reading
	closed bool
	// lastReport is replaced, and never changed.
	lastReport baseline
}

var _ prometheus.Collector = (*Collector)(nil)

// New returns a collector. Call it before the inventory follows any source, so that it
// sees every container's start and end.
func New(config Config) (*Collector, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}
	return &Collector{scanner: newScanner(config), writers: sync.Pool{New: func() any { return new(exposition.Writer) }}}, nil
}

// Close closes all files, stops watching the inventory, and ends what runs in the background.
func (c *Collector) Close() error {
	c.mu.Lock()
	taken, wasClosed := c.taken, c.closed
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

// WriteText makes one scrape, and streams it in Prometheus' text format, version 0.0.4.
// No lock is held while it writes.
func (c *Collector) WriteText(out io.Writer) error {
	writeText, release := c.Snapshot()
	defer release()
	return writeText(out)
}

// Snapshot is [Collector.WriteText] in two steps, for a server that limits the readings which slow
// clients keep in memory. It takes a reading, which writeText streams any number of times, also
// concurrently. Call release once, after the last writeText has returned.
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

// Describe sends nothing, which makes the collector an unchecked one: its label names
// differ from container to container.
func (c *Collector) Describe(chan<- *prometheus.Desc) {}

// Collect makes one scrape.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	r := c.acquire(c.scanner.parts)
	defer c.release(r)
	c.emit(r, func(family *exposition.Family, labels *exposition.Labels, own []string, value float64) {
		all := make(prometheus.Labels, len(labels.All())+len(own))
		for _, label := range labels.All() {
			all[label.Name] = label.Value
		}
		for i, value := range own {
			if value != "" {
				all[family.Labels[i]] = value
			}
		}
		valueType := prometheus.GaugeValue
		if family.Type == exposition.Counter {
			valueType = prometheus.CounterValue
		}
		desc := prometheus.NewDesc(family.Name, family.Help, nil, all)
		metric, err := prometheus.NewConstMetric(desc, valueType, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		metrics <- metric
	})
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
	for c.mu.Lock(); c.inProgress != nil; c.mu.Lock() {
		r, taken := c.inProgress, c.taken
		isEnough := r.parts&parts == parts
		if isEnough {
			r.users++
		}
		c.mu.Unlock()
		if <-taken; isEnough {
			return r
		}
	}
	r, closed := c.unused, c.closed
	if r == nil {
		r = new(reading)
	}
	c.inProgress, c.taken, c.unused, r.users, r.parts = r, make(chan struct{}), nil, 1, parts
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
	if r.users--; r.users == 0 {
		c.unused = r
	}
}
