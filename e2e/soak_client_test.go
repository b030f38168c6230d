package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"container_exporter/e2e/lab"
)

// soakClient scrapes without pause, and holds each scrape to those before it.
type soakClient struct {
	// counters holds the last value of each counter, and names the name of each cgroup that had one.
	counters map[string]float64
	names    map[string]string
	slowest  time.Duration
	resident []lab.Series
}

func (c *soakClient) run(ctx context.Context, t *testing.T, exporter *lab.Exporter, steady []lab.Labels) {
	const enoughFailures = 5
	c.counters, c.names = map[string]float64{}, map[string]string{}
	for failures := 0; ctx.Err() == nil && failures < enoughFailures; {
		if err := c.scrape(exporter, steady); err != nil {
			t.Error(err)
			failures++
		}
	}
}

func (c *soakClient) scrape(exporter *lab.Exporter, steady []lab.Labels) error {
	began := time.Now()
	body, err := lab.Get(exporter.URL("/metrics"))
	if err != nil {
		return err
	}
	c.slowest = max(c.slowest, time.Since(began))
	metrics, err := lab.Parse(strings.NewReader(body))
	if err != nil {
		return err
	}
	resident, err := metrics.One("process_resident_memory_bytes", nil)
	resident.Time = began
	c.resident = append(c.resident, resident)

	wrong := []error{err, metrics.Check("container_scrape_error", nil, lab.Is(0))}
	for _, container := range steady {
		wrong = append(wrong, metrics.Check("container_memory_usage_bytes", lab.Labels{"name": container["name"], "container_label_tier": "front"}, lab.Present()))
	}
	for _, series := range metrics {
		id, name := series.Labels["id"], series.Labels["name"]
		if known := c.names[id]; known != "" && name != known {
			wrong = append(wrong, fmt.Errorf("%v lost the name %s", series, known))
		}
		if id != "" {
			c.names[id] = name
		}
		if series.Type == dto.MetricType_COUNTER {
			key := series.Key()
			if series.Value < c.counters[key] {
				wrong = append(wrong, fmt.Errorf("%v dipped from %v", series, c.counters[key]))
			}
			c.counters[key] = series.Value
		}
	}
	wrong = slices.DeleteFunc(wrong, func(err error) bool { return err == nil })
	return errors.Join(wrong[:min(len(wrong), 3)]...)
}

func (c *soakClient) medianResident(t *testing.T, from time.Time, window time.Duration) float64 {
	t.Helper()
	var values []float64
	for _, sample := range c.resident {
		if since := sample.Time.Sub(from); since >= 0 && since < window {
			values = append(values, sample.Value)
		}
	}
	if len(values) == 0 {
		t.Fatal("no scrape showed the resident memory at that time")
	}
	slices.Sort(values)
	return values[len(values)/2]
}
