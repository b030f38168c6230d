// Package parity compares the exporter's series with a cAdvisor's, be it the kubelet's
// or one that stands alone. Whatever differs must be in the table of deliberate differences.
package parity

import (
	"fmt"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"container_exporter/e2e/lab"
)

// Scrapes holds both sides. cAdvisor serves samples that it took earlier, so ours are
// taken before and after those, and its value must lie between them.
type Scrapes struct {
	Before, Theirs, After lab.Metrics
	// V2 tells that the node has cgroup v2.
	V2 bool
	// Frozen tells whether nothing runs in a cgroup, so that its gauges must agree too.
	Frozen func(id string) bool
}

// Kind is a way in which a series can differ.
type Kind string

// The ways in which a series can differ.
const (
	Missing Kind = "only cAdvisor has"
	Extra   Kind = "only we have"
	Value   Kind = "values differ in"
	Type    Kind = "types differ in"
)

// Difference is one series that is not the same on both sides.
type Difference struct {
	Kind Kind
	// Series is cAdvisor's, unless only we have it.
	lab.Series
	// Ours is what we served, if both have the series.
	Ours lab.Range
}

func (d Difference) String() string {
	if d.Kind == Value {
		return fmt.Sprintf("%s %v; ours is %v", d.Kind, d.Series, d.Ours)
	}
	return fmt.Sprintf("%s %v", d.Kind, d.Series)
}

// Result is what a comparison found.
type Result struct {
	// Agreed counts the series with the same labels, type and value.
	Agreed int
	// Added names our families that this cAdvisor does not have at all.
	Added []string
	// Deliberate holds the differences that the table explains, by reason.
	Deliberate map[string][]Difference
	// Unexplained holds the others.
	Unexplained []Difference
}

// Compare matches every series of either side with the other's.
func Compare(s Scrapes) Result {
	result := Result{Deliberate: map[string][]Difference{}}
	note := func(d Difference) {
		if reason, ok := explain(d, s); ok {
			result.Deliberate[reason] = append(result.Deliberate[reason], d)
		} else {
			result.Unexplained = append(result.Unexplained, d)
		}
	}
	before, after, theirs := index(s.Before), index(s.After), index(s.Theirs)
	for _, series := range s.Theirs {
		last, ok := after[series.Key()]
		if !ok {
			note(Difference{Kind: Missing, Series: series})
			continue
		}
		first, ok := before[series.Key()]
		if !ok {
			first = last
		}
		ours := lab.Between(min(first.Value, last.Value), max(first.Value, last.Value))
		switch {
		case last.Type != series.Type:
			note(Difference{Kind: Type, Series: series})
		case !widen(ours, s.slack(series)).Holds(series.Value):
			note(Difference{Kind: Value, Series: series, Ours: ours})
		default:
			result.Agreed++
		}
	}
	families := s.Theirs.Names()
	for _, series := range s.After {
		if !slices.Contains(families, series.Name) {
			result.Added = append(result.Added, series.Name)
		} else if _, ok := theirs[series.Key()]; !ok {
			note(Difference{Kind: Extra, Series: series})
		}
	}
	result.Added = slices.Compact(result.Added)
	return result
}

// rounding is the relative error of two ways to turn an integer into seconds.
const rounding = 1e-9

// slack is how far cAdvisor's value may lie outside ours.
func (s Scrapes) slack(series lab.Series) float64 {
	switch {
	case series.Name == "container_last_seen":
		return 1 // It has whole seconds.
	case strings.HasSuffix(series.Name, "_time_seconds"):
		return 5 // A container's record, its cgroup and its process are made one after another.
	case series.Type == dto.MetricType_COUNTER, settings.MatchString(series.Name), s.Frozen(series.Labels["id"]):
		return rounding * math.Abs(series.Value)
	case strings.HasPrefix(series.Name, "container_memory_"):
		return series.Value/10 + 32<<20 // A gauge of running processes goes up and down between two scrapes.
	default:
		return series.Value/10 + 16
	}
}

// settings are the gauges that stand still even while processes run.
var settings = families("machine_.*", "spec_.*", "threads_max", "ulimits_soft", "fs_limit_bytes", "fs_inodes_total", "health_state", "scrape_error")

func widen(r lab.Range, by float64) lab.Range { return lab.Between(r.Min-by, r.Max+by) }

func index(metrics lab.Metrics) map[string]lab.Series {
	byKey := make(map[string]lab.Series, len(metrics))
	for _, series := range metrics {
		byKey[series.Key()] = series
	}
	return byKey
}
