package status

import (
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// counters holds those of a container that a report gives as rates.
type counters struct {
	cpu, periods, throttled       cgroupfs.Value
	cpuWait, memoryWait, ioWait   cgroupfs.Value
	received, sent, read, written cgroupfs.Value
}

// baseline is all that is kept of one report for the next.
type baseline struct {
	time     time.Time
	counters map[*cgroupfs.Cgroup]counters
}

func baselineOf(r *Reading) baseline {
	b := baseline{time: r.Time, counters: map[*cgroupfs.Cgroup]counters{}}
	for _, g := range r.Cgroups {
		b.counters[g.Cgroup] = countersOf(g)
	}
	return b
}

func countersOf(g CgroupReading) counters {
	c := counters{
		cpu:        g.CPU.Usage,
		periods:    g.CPU.Periods,
		throttled:  g.CPU.ThrottledPeriods,
		cpuWait:    g.CPUStalls.Some,
		memoryWait: g.MemoryStalls.Some,
		ioWait:     g.IOStalls.Some,
	}
	add := func(total *cgroupfs.Value, more cgroupfs.Value) {
		if n, ok := more.Get(); ok {
			before, _ := total.Get()
			*total = cgroupfs.Known(before + n)
		}
	}
	for _, i := range g.Interfaces {
		add(&c.received, cgroupfs.Known(i.Receive.Bytes))
		add(&c.sent, cgroupfs.Known(i.Transmit.Bytes))
	}
	for _, device := range g.IO {
		add(&c.read, device.Bytes[cgroupfs.Read])
		add(&c.written, device.Bytes[cgroupfs.Write])
	}
	return c
}

// usage gives a report's containers what they use, from one reading and the baseline before it.
type usage struct {
	fs          *cgroupfs.FS
	before, now baseline
	cgroups     map[*node.Container]CgroupReading
	sandboxes   map[*node.Pod]CgroupReading
	// hasNetwork has the pods of which a container has been given the pod's traffic as its Network.
	hasNetwork map[*node.Pod]bool
}

func newUsage(fs *cgroupfs.FS, before baseline, r *Reading) *usage {
	u := &usage{
		fs:         fs,
		before:     before,
		now:        baselineOf(r),
		cgroups:    map[*node.Container]CgroupReading{},
		sandboxes:  map[*node.Pod]CgroupReading{},
		hasNetwork: map[*node.Pod]bool{},
	}
	for _, g := range r.Cgroups {
		if g.Container.IsSandbox() {
			u.sandboxes[g.Container.Pod] = g
		} else {
			u.cgroups[g.Container] = g
		}
	}
	return u
}

func (u *usage) addTo(c *Container, of *node.Container) {
	g, ok := u.cgroups[of]
	if !ok {
		return
	}
	c.MemoryBytes = optional(g.Memory.WorkingSet().Get())
	c.PIDs = optional(u.fs.Threads(g.Cgroup.Path()).Get())
	if limit, _ := g.Memory.Limit.Get(); limit > 0 {
		c.MemoryLimitBytes = &limit
	}
	if limit, _ := g.ThreadLimit.Get(); limit > 0 {
		c.PIDsLimit = &limit
	}
	before := u.before.counters[g.Cgroup]
	now := u.now.counters[g.Cgroup]
	nanoseconds := float64(u.now.time.Sub(u.before.time))
	c.CPUCores = gainPer(before.cpu, now.cpu, nanoseconds)
	if quota, ok := g.CPU.Quota.Get(); ok {
		period, _ := g.CPU.Period.Get()
		c.CPULimitCores = optional(float64(quota)/float64(period), period > 0)
		if periods := gainPer(before.periods, now.periods, 1); periods != nil {
			c.CPUThrottledRatio = gainPer(before.throttled, now.throttled, max(*periods, 1))
		}
	}
	waits := Pressure{
		CPU:    gainPer(before.cpuWait, now.cpuWait, nanoseconds),
		Memory: gainPer(before.memoryWait, now.memoryWait, nanoseconds),
		IO:     gainPer(before.ioWait, now.ioWait, nanoseconds),
	}
	c.Pressure = optional(waits, waits != Pressure{})
	c.IO = u.traffic(before.read, now.read, before.written, now.written)
	c.NearestLimit = nearestLimit(c)

	c.Network = u.network(g)
	if sandbox := u.sandboxes[of.Pod]; len(sandbox.Interfaces) > 0 {
		c.PodNetwork = u.network(sandbox)
		if !u.hasNetwork[of.Pod] {
			u.hasNetwork[of.Pod] = true
			c.Network = c.PodNetwork
			c.NetworkIsPods = true
		}
	}
}

func nearestLimit(c *Container) *Limit {
	var nearest *Limit
	for _, limit := range []*Limit{
		usedPart(MemoryLimit, c.MemoryBytes, c.MemoryLimitBytes),
		usedPart(CPULimit, c.CPUCores, c.CPULimitCores),
		usedPart(PIDsLimit, c.PIDs, c.PIDsLimit),
	} {
		if limit != nil && (nearest == nil || limit.Ratio > nearest.Ratio) {
			nearest = limit
		}
	}
	return nearest
}

func usedPart[Number float64 | uint64](kind LimitKind, used, limit *Number) *Limit {
	if used == nil || limit == nil || *limit == 0 {
		return nil
	}
	return &Limit{Kind: kind, Ratio: float64(*used) / float64(*limit)}
}

func (u *usage) network(g CgroupReading) *Traffic {
	before := u.before.counters[g.Cgroup]
	now := u.now.counters[g.Cgroup]
	return u.traffic(before.received, now.received, before.sent, now.sent)
}

func (u *usage) traffic(inBefore, in, outBefore, out cgroupfs.Value) *Traffic {
	elapsed := u.now.time.Sub(u.before.time).Seconds()
	t := Traffic{InPerSecond: gainPer(inBefore, in, elapsed), OutPerSecond: gainPer(outBefore, out, elapsed)}
	t.InBytes, _ = in.Get()
	t.OutBytes, _ = out.Get()
	return optional(t, in.IsKnown() && out.IsKnown())
}

// gainPer returns nil unless a counter is known both times, and has not dropped.
func gainPer(before, after cgroupfs.Value, divisor float64) *float64 {
	first, hasFirst := before.Get()
	second, hasSecond := after.Get()
	return optional(float64(second-first)/divisor, hasFirst && hasSecond && second >= first && divisor > 0)
}
