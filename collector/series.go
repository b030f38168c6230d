package collector

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
)

// sink takes one series. own is valid only during the call.
type sink func(family *exposition.Family, labels *exposition.Labels, own []string, value float64)

// emitter passes the series of the present family on.
type emitter struct {
	sink   sink
	family *exposition.Family
	own    []string
}

// value is a number that may be unknown.
type value = cgroupfs.Value

// add gives out one series. own has a value for each of the family's own labels.
func (e *emitter) add(labels *exposition.Labels, v float64, own ...string) {
	e.own = e.own[:0]
	for _, text := range own {
		e.own = append(e.own, exposition.Value(text))
	}
	e.sink(e.family, labels, e.own, v)
}

// addKnown gives out nothing for a value that is unknown.
func (e *emitter) addKnown(labels *exposition.Labels, v value, own ...string) {
	if n, ok := v.Get(); ok {
		e.add(labels, float64(n), own...)
	}
}

// eachCgroup is for a family that has any number of series for a cgroup.
func eachCgroup(series func(s *sample, out *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		for i := range r.samples {
			series(&r.samples[i], out)
		}
	}
}

// eachNetwork is like eachCgroup, for a family of network namespaces.
func eachNetwork(series func(s *sample, out *emitter)) seriesFunc {
	return func(r *reading, out *emitter) {
		for s := range r.mayOwnNetwork {
			series(s, out)
		}
	}
}

// perCgroup is for a family that has one series for each cgroup where its value is known.
func perCgroup(get func(*sample) value) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) { out.addKnown(s.labels, get(s)) })
}

// nanoseconds is like perCgroup, for a time that is served in seconds.
func nanoseconds(get func(*sample) value) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) {
		if n, ok := get(s).Get(); ok {
			out.add(s.labels, seconds(n))
		}
	})
}

func seconds(nanoseconds uint64) float64 { return float64(nanoseconds) / 1e9 }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

var noLabels = new(exposition.Labels)
