package collector

import (
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
	"container_exporter/internal/status"
)

// reportedParts are read for a report even if no chosen family needs them: a limit that is missing
// there would look like no limit.
const reportedParts = cgroupfs.CPUTotal | cgroupfs.CPUQuota | cgroupfs.CPUPeriod | cgroupfs.CPUThrottling |
	cgroupfs.MemoryTotal | cgroupfs.MemoryBreakdown | cgroupfs.MemoryLimit |
	cgroupfs.CPUPressure | cgroupfs.MemoryPressure | cgroupfs.IOPressure | cgroupfs.IOBytes

// counters holds those of a container that a report gives as rates.
type counters struct {
	cpu, periods, throttled       value
	cpuWait, memoryWait, ioWait   value
	received, sent, read, written value
}

// baseline is all that is kept of one report for the next.
type baseline struct {
	time     time.Time
	counters map[*cgroupState]counters
}

func (r *reading) baseline() baseline {
	b := baseline{r.time, map[*cgroupState]counters{}}
	for i := range r.samples {
		if s := &r.samples[i]; s.container != nil {
			b.counters[s.cgroup] = s.counters()
		}
	}
	return b
}

func (s *sample) counters() counters {
	c := counters{
		cpu: s.CPU.Usage, periods: s.CPU.Periods, throttled: s.CPU.ThrottledPeriods,
		cpuWait: s.CPUStalls.Some, memoryWait: s.MemoryStalls.Some, ioWait: s.IOStalls.Some,
	}
	add := func(total *value, more value) {
		if n, ok := more.Get(); ok {
			before, _ := total.Get()
			*total = cgroupfs.Known(before + n)
		}
	}
	for _, i := range s.interfaces {
		add(&c.received, cgroupfs.Known(i.Receive.Bytes))
		add(&c.sent, cgroupfs.Known(i.Transmit.Bytes))
	}
	for _, device := range s.IO {
		add(&c.read, device.Bytes[cgroupfs.Read])
		add(&c.written, device.Bytes[cgroupfs.Write])
	}
	return c
}

// usage gives a report's containers what they use, from one reading and the baseline before it.
type usage struct {
	cgroups     *cgroupfs.FS
	before, now baseline
	samples     map[string]*sample
	// sandboxes has, by pod UID, those whose network no container has been given yet.
	sandboxes map[string]*sample
}

func newUsage(cgroups *cgroupfs.FS, before baseline, r *reading) *usage {
	u := &usage{cgroups, before, r.baseline(), map[string]*sample{}, map[string]*sample{}}
	for i := range r.samples {
		switch s := &r.samples[i]; {
		case s.container == nil:
		case s.container.IsSandbox():
			u.sandboxes[s.container.Labels[node.LabelPodUID]] = s
		default:
			u.samples[s.cgroup.path] = s
		}
	}
	return u
}

func (u *usage) addTo(c *status.Container, w *workload) {
	s := u.samples[w.cgroup]
	if s == nil || s.container.Key() != w.Container.Key() {
		return
	}
	c.MemoryBytes, c.PIDs = optional(s.Memory.WorkingSet().Get()), optional(u.cgroups.Threads(w.cgroup).Get())
	if limit, _ := s.Memory.Limit.Get(); limit > 0 {
		c.MemoryLimitBytes = &limit
	}
	before, now := u.before.counters[s.cgroup], u.now.counters[s.cgroup]
	nanoseconds := float64(u.now.time.Sub(u.before.time))
	c.CPUCores = gainPer(before.cpu, now.cpu, nanoseconds)
	if quota, ok := s.CPU.Quota.Get(); ok {
		period, _ := s.CPU.Period.Get()
		c.CPULimitCores = optional(float64(quota)/float64(period), period > 0)
		if periods := gainPer(before.periods, now.periods, 1); periods != nil {
			c.CPUThrottledRatio = gainPer(before.throttled, now.throttled, max(*periods, 1))
		}
	}
	waits := status.Pressure{
		CPU: gainPer(before.cpuWait, now.cpuWait, nanoseconds), Memory: gainPer(before.memoryWait, now.memoryWait, nanoseconds),
		IO: gainPer(before.ioWait, now.ioWait, nanoseconds),
	}
	c.Pressure = optional(waits, waits != status.Pressure{})
	c.IO = u.traffic(before.read, now.read, before.written, now.written)

	uid := s.container.Labels[node.LabelPodUID]
	if sandbox := u.sandboxes[uid]; sandbox != nil && len(sandbox.interfaces) > 0 {
		before, now, c.NetworkIsPods = u.before.counters[sandbox.cgroup], u.now.counters[sandbox.cgroup], true
		delete(u.sandboxes, uid)
	}
	c.Network = u.traffic(before.received, now.received, before.sent, now.sent)
}

func (u *usage) traffic(inBefore, in, outBefore, out value) *status.Traffic {
	elapsed := u.now.time.Sub(u.before.time).Seconds()
	t := status.Traffic{InPerSecond: gainPer(inBefore, in, elapsed), OutPerSecond: gainPer(outBefore, out, elapsed)}
	t.InBytes, _ = in.Get()
	t.OutBytes, _ = out.Get()
	return optional(t, in.IsKnown() && out.IsKnown())
}

// gainPer returns nil unless a counter is known both times, and has not dropped.
func gainPer(before, after value, divisor float64) *float64 {
	first, hasFirst := before.Get()
	second, hasSecond := after.Get()
	return optional(float64(second-first)/divisor, hasFirst && hasSecond && second >= first && divisor > 0)
}
