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

	"container_exporter/internal/expo"
	"container_exporter/internal/spare"
)

// Collector serves the metrics of one node. It is safe for concurrent use.
type Collector struct {
	families []*family
	scanner  *scanner
	writer   spare.Slot[expo.Writer]
	// reading keeps one that nobody uses any more, whose space the next takes over.
	reading spare.Slot[reading]

	mu       sync.Mutex
	underway *reading
}

var _ prometheus.Collector = (*Collector)(nil)

// New returns a collector. Call it before the inventory follows any source, so that it
// hears of every container's start and end.
func New(config Config) (*Collector, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}
	families := familiesOf(config.Groups)
	return &Collector{families: families, scanner: newScanner(config, partsOf(families, config.Groups))}, nil
}

// Close lets go of all files, and stops what runs in the background.
func (c *Collector) Close() error {
	c.scanner.close()
	return nil
}

// WriteText makes one scrape, and streams it in Prometheus' text format, version 0.0.4.
// No lock is held while it writes.
func (c *Collector) WriteText(out io.Writer) error {
	w := c.writer.Take()
	w.Reset(out)
	c.scrape(w.Sample)
	err := w.Flush()
	w.Reset(nil)
	c.writer.Keep(w)
	return err
}

// Describe sends nothing, which makes the collector an unchecked one: its label names
// differ from container to container.
func (c *Collector) Describe(chan<- *prometheus.Desc) {}

// Collect makes one scrape.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.scrape(func(family *expo.Family, labels *expo.Labels, own []string, value float64) {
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
		if family.Type == expo.Counter {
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

func (c *Collector) scrape(sink sink) {
	r := c.acquire()
	defer c.release(r)
	out := &emitter{sink: sink}
	for _, f := range c.families {
		out.family = &f.Family
		f.series(r, out)
	}
}

// acquire joins the reading that is under way, or else takes one.
func (c *Collector) acquire() *reading {
	c.mu.Lock()
	if r := c.underway; r != nil {
		r.users++
		c.mu.Unlock()
		r.taking.Wait()
		return r
	}
	r := c.reading.Take()
	c.underway, r.users = r, 1
	r.taking.Add(1)
	c.mu.Unlock()

	defer func() { // Even after a panic, or every later scrape would wait for ever.
		c.mu.Lock()
		c.underway = nil
		c.mu.Unlock()
		r.taking.Done()
	}()
	c.scanner.take(r)
	return r
}

func (c *Collector) release(r *reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.users--; r.users == 0 {
		c.reading.Keep(r)
	}
}
