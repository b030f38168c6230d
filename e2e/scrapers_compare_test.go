//go:build bench

package e2e

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

// The differences from Prometheus are addedFamilies, valueErrors and the quantiles in storedSeries.
// docs/scrapers.md lists them too.

// addedFamilies are all that a scraper may store beyond Prometheus' series, each with its reason.
var addedFamilies = map[string]map[string]string{
	vmagent: {
		"scrape_response_size_bytes": "it reports the size of each scrape",
		"scrape_timeout_seconds":     "it reports each target's timeout",
	},
}

// valueErrors are relative. vmagent reads 3.339e-05 as 3.3390000000000004e-05.
var valueErrors = map[string]float64{vmagent: 1e-15}

var constantFamilies = regexp.MustCompile(`^(up|ALERTS|container_spec_.+|container_start_time_seconds|machine_cpu_cores|machine_memory_bytes|.+_info)$`)

// pausedFamilies stand still while their container is paused.
var pausedFamilies = regexp.MustCompile(`^container_(cpu|memory|network)_`)

func isConstant(series lab.Series) bool {
	return constantFamilies.MatchString(series.Name) || series.Labels["name"] == "paused" && pausedFamilies.MatchString(series.Name)
}

func storedSeries(t *testing.T, prometheus *lab.Prometheus) lab.Metrics {
	t.Helper()
	stored := prometheus.Query(t, `{__name__=~".+"}`)
	// Prometheus 3 rewrites the quantiles 0 and 1 as 0.0 and 1.0, but only in its own scrapes.
	for _, series := range stored.Select("go_gc_duration_seconds", nil) {
		series.Labels["quantile"] = strings.TrimSuffix(series.Labels["quantile"], ".0")
	}
	return stored
}

// awaitSame waits until each receiver has the series that Prometheus has, and their constant values.
func (s scrapers) awaitSame(t *testing.T) {
	t.Helper()
	for name, receiver := range s.receivers {
		t.Run(name, func(t *testing.T) {
			var direct lab.Metrics
			lab.Eventually(t, func() error {
				direct = storedSeries(t, s.direct)
				pushed := storedSeries(t, receiver).Where(func(series lab.Series) bool { return addedFamilies[name][series.Name] == "" })
				return checkSameStored(direct, pushed, valueErrors[name])
			})
			t.Logf("the same %d series in %d families, and %d values", len(direct), len(direct.Names()), len(direct.Where(isConstant)))
		})
	}
}

// expectAddedFamilies keeps that list from naming what no longer differs.
func (s scrapers) expectAddedFamilies(t *testing.T) {
	t.Helper()
	for name, receiver := range s.receivers {
		stored := storedSeries(t, receiver).Names()
		for family, reason := range addedFamilies[name] {
			if !slices.Contains(stored, family) {
				t.Errorf("%s no longer adds %s (%s)", name, family, reason)
			}
		}
	}
}

func checkSameStored(direct, pushed lab.Metrics, valueError float64) error {
	lost := storedOnlyIn(direct, pushed, valueError)
	added := storedOnlyIn(pushed, direct, valueError)
	if len(lost)+len(added) == 0 {
		return nil
	}
	return fmt.Errorf("only Prometheus has %d series of %v:\n%s\nonly the receiver has %d of %v:\n%s",
		len(lost), lost.Names(), shortLines(lost), len(added), added.Names(), shortLines(added))
}

func storedOnlyIn(metrics, others lab.Metrics, valueError float64) lab.Metrics {
	values := make(map[string]float64, len(others))
	for _, series := range others {
		values[series.Key()] = series.Value
	}
	return metrics.Where(func(series lab.Series) bool {
		value, found := values[series.Key()]
		return !found || isConstant(series) && math.Abs(value-series.Value) > valueError*math.Abs(value)
	})
}

// shortLines cuts each line, as some containers have very long labels.
func shortLines(metrics lab.Metrics) string {
	var text strings.Builder
	for line := range strings.Lines(metrics.String()) {
		fmt.Fprintf(&text, "%.600s\n", strings.TrimSpace(line))
	}
	return text.String()
}
