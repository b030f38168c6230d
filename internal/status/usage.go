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
	// sandboxes has those whose network no container has been given yet.
	sandboxes map[*node.Pod]CgroupReading
}

func newUsage(fs *cgroupfs.FS, before baseline, r *Reading) *usage {
	u := &usage{
		fs:        fs,
		before:    before,
		now:       baselineOf(r),
		cgroups:   map[*node.Container]CgroupReading{},
		sandboxes: map[*node.Pod]CgroupReading{},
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

	if sandbox := u.sandboxes[of.Pod]; len(sandbox.Interfaces) > 0 {
		before = u.before.counters[sandbox.Cgroup]
		now = u.now.counters[sandbox.Cgroup]
		c.NetworkIsPods = true
		delete(u.sandboxes, of.Pod)
	}
	c.Network = u.traffic(before.received, now.received, before.sent, now.sent)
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
