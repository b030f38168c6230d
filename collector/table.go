package collector

import (
	"slices"

	"container_exporter/cgroupfs"
	"container_exporter/internal/expo"
)

// table lists every metric family, in the order of the output and of docs/metrics.md.
var table = []struct {
	group    Group
	families []family
}{
	{always, slices.Concat(lifeFamilies, specFamilies, machineFamilies, exporterFamilies)},
	{CPU, cpuFamilies},
	{Memory, memoryFamilies},
	{OOMEvent, oomFamilies},
	{Pressure, pressureFamilies},
	{Network, networkFamilies},
	{DiskIO, diskIOFamilies},
	{Disk, diskFamilies},
	{Process, processFamilies},
	{Health, healthFamilies},
	{Resources, resourceFamilies},
}

// family is one row of the table.
type family struct {
	expo.Family
	// needs says which of a cgroup's files must be read for it.
	needs  cgroupfs.Parts
	series seriesFunc
}

// seriesFunc gives out a family's series from a reading.
type seriesFunc func(r *reading, out *emitter)

const noFiles cgroupfs.Parts = 0

// gauge and counter make a row. labels are the family's own, in the order of their names.
func gauge(name, help string, needs cgroupfs.Parts, series seriesFunc, labels ...string) family {
	return family{expo.Family{Name: name, Type: expo.Gauge, Help: help, Labels: labels}, needs, series}
}

func counter(name, help string, needs cgroupfs.Parts, series seriesFunc, labels ...string) family {
	return family{expo.Family{Name: name, Type: expo.Counter, Help: help, Labels: labels}, needs, series}
}

func familiesOf(groups []Group) []*family {
	var families []*family
	for _, section := range table {
		if section.group == always || slices.Contains(groups, section.group) {
			for i := range section.families {
				families = append(families, &section.families[i])
			}
		}
	}
	return families
}

func partsOf(families []*family, groups []Group) cgroupfs.Parts {
	var parts cgroupfs.Parts
	for _, f := range families {
		parts |= f.needs
	}
	if slices.Contains(groups, CPU) && slices.Contains(groups, PerCPU) {
		parts |= cgroupfs.PerCPUUsage
	}
	return parts
}

// sink takes one series. own is valid only during the call.
type sink func(family *expo.Family, labels *expo.Labels, own []string, value float64)

// emitter passes the series of the present family on.
type emitter struct {
	sink   sink
	family *expo.Family
	own    []string
}

// value is a figure that may be unknown.
type value = cgroupfs.Value

// add gives out one series. own has a value for each of the family's own labels.
func (e *emitter) add(labels *expo.Labels, v float64, own ...string) {
	e.own = e.own[:0]
	for _, text := range own {
		e.own = append(e.own, expo.Value(text))
	}
	e.sink(e.family, labels, e.own, v)
}

// addKnown gives out nothing for a figure that is unknown.
func (e *emitter) addKnown(labels *expo.Labels, v value, own ...string) {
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

// figure is for a family that has one series for each cgroup where its figure is known.
func figure(get func(*sample) value) seriesFunc {
	return eachCgroup(func(s *sample, out *emitter) { out.addKnown(s.labels, get(s)) })
}

// nanoseconds is like figure, for a time that is served in seconds.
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

var noLabels = new(expo.Labels)
