package collector

import (
	"slices"

	"container_exporter/cgroupfs"
)

// inputs is a set of things besides cgroup files that are read only for the families that name them.
type inputs uint16

const (
	machineSize inputs = 1 << iota
	diskstats
	layerSizes
	logSizes
	volumeSizes
	storeSizes
	fileLimits
	openFiles
	tcp4
	tcp6
	udp4
	udp6

	sizes = layerSizes | logSizes | volumeSizes | storeSizes
)

// with returns the family, which needs those inputs too.
func (f family) with(needed inputs) family {
	f.inputs = needed
	return f
}

// plan is what a [Config] has served, and so read.
type plan struct {
	families []*family
	parts    cgroupfs.Parts
	inputs   inputs
	// active has the groups whose readers run.
	active []*group
	// walked and reserved have the parts and the label names of every family of the groups that are
	// on. So to leave a family out changes neither the cgroups nor the labels of another.
	walked   cgroupfs.Parts
	reserved map[string]bool
}

func newPlan(config Config) plan {
	p := plan{reserved: map[string]bool{}}
	on := slices.DeleteFunc(slices.Clone(table), func(g *group) bool { return g.name != always && !config.has(g.name) })
	hasFamily := map[*group]bool{}
	for _, g := range on {
		for i := range g.families {
			f := &g.families[i]
			p.walked |= f.needs
			for _, name := range f.Labels {
				p.reserved[name] = true
			}
			if config.KeepFamily == nil || config.KeepFamily(f.Name) {
				p.families = append(p.families, f)
				p.parts |= f.needs
				p.inputs |= f.inputs
				hasFamily[g] = true
			}
		}
	}
	if config.has(PerCPU) && p.parts&cgroupfs.CPUTotal != 0 {
		p.parts |= cgroupfs.PerCPUUsage
	}
	p.active = slices.DeleteFunc(on, func(g *group) bool { return !hasFamily[g] && !g.reports && g.provides&p.inputs == 0 })
	return p
}

// NeedsEvidence tells whether a group serves what only [node.Config.ReadsRuns] gives.
func (c Config) NeedsEvidence() bool {
	return slices.ContainsFunc(newPlan(c).active, func(g *group) bool { return g.name == OOMEvent || g.name == Health })
}
