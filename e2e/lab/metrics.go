package lab

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Labels are a series' labels, or a selector. As in PromQL, an empty value and no
// label are the same.
type Labels map[string]string

// String gives the labels that have a value, in order.
func (l Labels) String() string {
	pairs := make([]string, 0, len(l))
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if l[name] != "" {
			pairs = append(pairs, name+"="+strconv.Quote(l[name]))
		}
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// Series is one sample. Of a summary or a histogram only the _count and _sum are kept.
type Series struct {
	Name   string
	Type   dto.MetricType
	Labels Labels
	Value  float64
	// Time is zero unless the sample carries a timestamp.
	Time time.Time
}

// Key is what Prometheus tells series apart by.
func (s Series) Key() string { return s.Name + s.Labels.String() }

func (s Series) String() string { return s.Key() + " " + strconv.FormatFloat(s.Value, 'f', -1, 64) }

// Metrics is a scrape, or a part of one.
type Metrics []Series

// Parse reads the text format with Prometheus' parser. A doubled series is an error.
func Parse(text io.Reader) (Metrics, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, err
	}
	var metrics Metrics
	for _, name := range slices.Sorted(maps.Keys(families)) {
		for _, metric := range families[name].GetMetric() {
			metrics = append(metrics, flatten(name, families[name].GetType(), metric)...)
		}
	}
	seen := make(map[string]bool, len(metrics))
	for _, series := range metrics {
		key := series.Key()
		if seen[key] {
			return nil, fmt.Errorf("doubled series %s", key)
		}
		seen[key] = true
	}
	return metrics, nil
}

func flatten(name string, kind dto.MetricType, m *dto.Metric) Metrics {
	labels := make(Labels, len(m.GetLabel()))
	for _, pair := range m.GetLabel() {
		labels[pair.GetName()] = pair.GetValue()
	}
	var at time.Time
	if m.TimestampMs != nil {
		at = time.UnixMilli(m.GetTimestampMs())
	}
	// A getter gives 0 for the types that the metric is not.
	if kind == dto.MetricType_SUMMARY || kind == dto.MetricType_HISTOGRAM {
		return Metrics{
			{name + "_count", kind, labels, float64(m.GetSummary().GetSampleCount() + m.GetHistogram().GetSampleCount()), at},
			{name + "_sum", kind, labels, m.GetSummary().GetSampleSum() + m.GetHistogram().GetSampleSum(), at},
		}
	}
	return Metrics{{name, kind, labels, m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetUntyped().GetValue(), at}}
}

// Where returns the series that keep accepts.
func (m Metrics) Where(keep func(Series) bool) Metrics {
	var kept Metrics
	for _, series := range m {
		if keep(series) {
			kept = append(kept, series)
		}
	}
	return kept
}

// Select returns the series of that name, or of any if it is empty, that have the labels.
func (m Metrics) Select(name string, labels Labels) Metrics {
	return m.Where(func(s Series) bool {
		if name != "" && s.Name != name {
			return false
		}
		for label, value := range labels {
			if s.Labels[label] != value {
				return false
			}
		}
		return true
	})
}

// One returns the series that matches. None or several is an error.
func (m Metrics) One(name string, labels Labels) (Series, error) {
	found := m.Select(name, labels)
	if len(found) == 1 {
		return found[0], nil
	}
	near := found
	if len(found) == 0 {
		near = m.Select(name, nil)
	}
	return Series{}, fmt.Errorf("%d series match %s%v, want 1; there are:\n%v", len(found), name, labels, near)
}

// Value returns the value of the one series that matches, or fails the test.
func (m Metrics) Value(tb testing.TB, name string, labels Labels) float64 {
	tb.Helper()
	series, err := m.One(name, labels)
	must(tb, err)
	return series.Value
}

// Check returns an error unless one series matches, with a value in the range.
func (m Metrics) Check(name string, labels Labels, want Range) error {
	series, err := m.One(name, labels)
	if err == nil && !want.Holds(series.Value) {
		err = fmt.Errorf("%v, want %v", series, want)
	}
	return err
}

// CheckAbsent returns an error if any series matches.
func (m Metrics) CheckAbsent(name string, labels Labels) error {
	if found := m.Select(name, labels); len(found) > 0 {
		return fmt.Errorf("want no %s%v; there are:\n%v", name, labels, found)
	}
	return nil
}

// Expect marks the test as failed unless [Metrics.Check] holds.
func (m Metrics) Expect(tb testing.TB, name string, labels Labels, want Range) {
	tb.Helper()
	if err := m.Check(name, labels, want); err != nil {
		tb.Error(err)
	}
}

// Sum adds up the values.
func (m Metrics) Sum() float64 {
	var sum float64
	for _, series := range m {
		sum += series.Value
	}
	return sum
}

// Names returns the names of the series, in order, once each.
func (m Metrics) Names() []string { return m.distinct(func(s Series) string { return s.Name }) }

// LabelValues returns the values that a label has, in order, once each.
func (m Metrics) LabelValues(label string) []string {
	return m.distinct(func(s Series) string { return s.Labels[label] })
}

func (m Metrics) distinct(of func(Series) string) []string {
	values := map[string]bool{}
	for _, series := range m {
		values[of(series)] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// String gives the first series, one a line.
func (m Metrics) String() string {
	const shown = 20
	var text strings.Builder
	for _, series := range m[:min(len(m), shown)] {
		fmt.Fprintln(&text, series)
	}
	if len(m) > shown {
		fmt.Fprintf(&text, "and %d more\n", len(m)-shown)
	}
	return text.String()
}

// Range is the values from Min to Max, both included.
type Range struct{ Min, Max float64 }

// Is is the range of one value.
func Is(value float64) Range { return Range{value, value} }

// Between is the range from low to high.
func Between(low, high float64) Range { return Range{low, high} }

// AtLeast is the range from low upwards.
func AtLeast(low float64) Range { return Range{low, math.Inf(1)} }

// Present is the range of all values.
func Present() Range { return AtLeast(math.Inf(-1)) }

// Holds tells whether the value is in the range.
func (r Range) Holds(value float64) bool { return r.Min <= value && value <= r.Max }

func (r Range) String() string {
	if r.Min == r.Max {
		return fmt.Sprintf("%.12g", r.Min)
	}
	return fmt.Sprintf("%.12g to %.12g", r.Min, r.Max)
}
