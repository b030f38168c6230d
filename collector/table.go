package collector

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/exposition"
	"container_exporter/relabel"
)

// table lists every group of metrics, in the order of the output and of docs/metrics.md.
var table = []*group{
	&alwaysGroup, &cpuGroup, &perCPUGroup, &memoryGroup, &oomGroup, &pressureGroup, &networkGroup,
	&diskIOGroup, &diskGroup, &processGroup, &healthGroup, &resourceGroup, &peaksGroup,
	&tcpGroup, &udpGroup, &advancedTCPGroup, &schedGroup, &cpuLoadGroup, &hugeTLBGroup, &memoryNUMAGroup, &cpuSetGroup, &topologyGroup,
}

// Group is a set of metric families that is turned on and off as one. Those that cAdvisor
// has too have its names.
type Group = relabel.Group

// group is one row of the table. While it is off, nothing is read for it.
type group struct {
	name        Group
	onByDefault bool
	// reports is true if its reader runs even when none of its families is served, as [Collector.Report] needs it.
	reports bool
	// provides has the inputs that its reader fetches for other groups' families too.
	provides inputs
	// newReader is nil for a group that needs only those files.
	newReader func(setup) reader
	families  []family
}

// reader adds a group's values to a reading that has its cgroups and containers. What it cannot read, it
// passes to [reading.fail].
type reader interface{ read(*reading) }

// backgroundReader is a reader that also works between readings.
type backgroundReader interface {
	reader
	stop()
}

// Groups returns every group.
func Groups() []Group {
	var names []Group
	for _, g := range table {
		if g.name != always {
			names = append(names, g.name)
		}
	}
	return names
}

// GroupsOf returns the groups that are on by default in a label mode.
func GroupsOf(mode relabel.Mode) []Group {
	var names []Group
	for _, g := range table {
		if on, isSet := mode.Groups[g.name]; on || !isSet && g.onByDefault {
			names = append(names, g.name)
		}
	}
	return names
}

// Families returns the names of those that are served with these groups.
func Families(groups []Group) []string {
	var names []string
	for _, f := range newPlan(Config{Groups: groups}).families {
		names = append(names, f.Name)
	}
	return names
}

// family is a metric family, and how its series are found.
type family struct {
	exposition.Family
	// needs says which of a cgroup's files must be read for it.
	needs  cgroupfs.Parts
	inputs inputs
	series seriesFunc
}

// seriesFunc gives out a family's series from a reading.
type seriesFunc func(r *reading, out *emitter)

const noFiles cgroupfs.Parts = 0

// gauge and counter make a family. labels are the family's own, in the order of their names.
func gauge(name, help string, needs cgroupfs.Parts, series seriesFunc, labels ...string) family {
	return family{Family: exposition.Family{Name: name, Type: exposition.Gauge, Help: help, Labels: labels}, needs: needs, series: series}
}

func counter(name, help string, needs cgroupfs.Parts, series seriesFunc, labels ...string) family {
	return family{Family: exposition.Family{Name: name, Type: exposition.Counter, Help: help, Labels: labels}, needs: needs, series: series}
}
