package collector

import (
	"io"

	"github.com/prometheus/client_golang/prometheus"

	"container_exporter/internal/exposition"
)

// writeScrape makes one scrape.
func (c *Collector) writeScrape(out io.Writer) error {
	writeText, release := c.Snapshot()
	defer release()
	return writeText(out)
}

// The methods below make the collector a [prometheus.Collector], so that its text can be compared with client_golang's.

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
