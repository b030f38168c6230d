package cgroupfs

import (
	"bytes"

	"container_exporter/internal/host/kernelfile"
)

// v2Files lists the files of cgroup v2, in the order of reading.
// See https://docs.kernel.org/admin-guide/cgroup-v2.html.
var v2Files = []file{
	{CPU, "cpu.max", CPUQuota | CPUPeriod | CPUThrottling, parser(parseCPUMax), setting},
	{CPU, "cpu.weight", CPUShares, number(func(s *Stats) *Value { return &s.CPU.weight }), setting},
	{CPUAcct, "cpu.stat", CPUTotal | CPUModes | CPUThrottling, keyed(v2CPUKey), always},

	{Memory, "memory.max", MemoryLimit, limit(func(s *Stats) *Value { return &s.Memory.Limit }), setting},
	{Memory, "memory.swap.max", SwapLimit, limit(func(s *Stats) *Value { return &s.Memory.SwapLimit }), setting},
	// Runtimes put a reservation in memory.low; the kubelet's memory QoS uses memory.min.
	{Memory, "memory.low", MemoryReservation, limit(func(s *Stats) *Value { return &s.Memory.Reservation }), setting},
	{Memory, "memory.min", MemoryReservation, limit(func(s *Stats) *Value { return &s.Memory.Reservation }), reservesNothing},
	{Memory, "memory.current", MemoryTotal, number(func(s *Stats) *Value { return &s.Memory.Usage }), always},
	{Memory, "memory.stat", MemoryBreakdown | KernelMemory, parser(parseV2MemoryStat), always},
	{Memory, "memory.peak", MemoryPeak, number(func(s *Stats) *Value { return &s.Memory.Peak }), always},
	{Memory, "memory.swap.current", SwapUsage, number(func(s *Stats) *Value { return &s.Memory.Swap }), always},
	{Memory, v2OOMFile, MemoryLimitHits | MemoryEvents | OOMKills, parser(parseMemoryEvents), always},

	{Pressure, "cpu.pressure", CPUPressure, stalls(func(s *Stats) *Stalls { return &s.CPUStalls }), always},
	{Pressure, "memory.pressure", MemoryPressure, stalls(func(s *Stats) *Stalls { return &s.MemoryStalls }), always},
	{Pressure, "io.pressure", IOPressure, stalls(func(s *Stats) *Stalls { return &s.IOStalls }), always},

	{IO, "io.stat", IOBytes | IORequests | IOCosts, parser(parseIOStat), always},

	{PIDs, "pids.current", ThreadCount, number(func(s *Stats) *Value { return &s.Threads }), always},
	{PIDs, "pids.max", ThreadLimit, limit(func(s *Stats) *Value { return &s.ThreadLimit }), setting},

	{CPUAcct, processesFile, Processes, parser(parseProcesses), always},

	{HugeTLB, "hugetlb.*.current", HugePageTotal, hugeUsage, always},
	{HugeTLB, "hugetlb.*.rsvd.current", HugePageTotal, hugeUsage, always}, // From Linux 5.7. It comes later, and so wins.
	{HugeTLB, "hugetlb.*.events", HugePageLimitHits, hugeEvents, always},
	{Memory, numaFile, NUMAUsage, parser(parseV2NUMA), always},
}

const (
	v2OOMFile   = "memory.events"
	microsecond = 1000
)

func reservesNothing(s *Stats) occasion { return afterWrite.onlyIf(s.Memory.Reservation == Known(0)) }

// parseCPUMax parses the quota, or "max", and the period:
//
//	50000 100000
func parseCPUMax(content []byte, s *Stats) bool {
	quota, rest := kernelfile.Field(content)
	period, _ := kernelfile.Field(rest)
	hasQuota := storeQuota(quota, "max", s)
	return store(&s.CPU.Period, period) && hasQuota
}

func v2CPUKey(key []byte, s *Stats) (*Value, uint64) {
	switch string(key) {
	case "usage_usec":
		return &s.CPU.Usage, microsecond
	case "user_usec":
		return &s.CPU.User, microsecond
	case "system_usec":
		return &s.CPU.System, microsecond
	case "nr_periods":
		return &s.CPU.Periods, 1
	case "nr_throttled":
		return &s.CPU.ThrottledPeriods, 1
	case "throttled_usec":
		return &s.CPU.Throttled, microsecond
	case "nr_bursts":
		return &s.CPU.BurstPeriods, 1
	case "burst_usec":
		return &s.CPU.Burst, microsecond
	}
	return nil, 0
}

var (
	v2MemoryKeys = keyed(v2MemoryKey)
	v2EventKeys  = keyed(v2EventKey)
)

func parseV2MemoryStat(content []byte, s *Stats) bool {
	wellFormed := v2MemoryKeys(content, s)
	s.Memory.OwnFaults, s.Memory.OwnMajorFaults = s.Memory.Faults, s.Memory.MajorFaults // v2 has only the sums.
	return wellFormed
}

func v2MemoryKey(key []byte, s *Stats) (*Value, uint64) {
	m := &s.Memory
	switch string(key) {
	case "anon":
		return &m.Anon, 1
	case "file":
		return &m.Cache, 1
	case "kernel":
		return &m.Kernel, 1
	case "file_mapped":
		return &m.MappedFile, 1
	case "file_dirty":
		return &m.Dirty, 1
	case "file_writeback":
		return &m.Writeback, 1
	case "active_file":
		return &m.ActiveFile, 1
	case "inactive_file":
		return &m.InactiveFile, 1
	case "workingset_refault_anon":
		return &m.RefaultedAnon, 1
	case "workingset_refault_file":
		return &m.RefaultedFile, 1
	case "pgscan":
		return &m.Scanned, 1
	case "pgsteal":
		return &m.Stolen, 1
	case "pgfault":
		return &m.Faults, 1
	case "pgmajfault":
		return &m.MajorFaults, 1
	}
	return nil, 0
}

func parseMemoryEvents(content []byte, s *Stats) bool {
	wellFormed := v2EventKeys(content, s)
	s.Memory.LimitHits = s.Memory.MaxEvents
	return wellFormed
}

func v2EventKey(key []byte, s *Stats) (*Value, uint64) {
	switch string(key) {
	case "high":
		return &s.Memory.HighEvents, 1
	case "max":
		return &s.Memory.MaxEvents, 1
	case "oom_kill":
		return &s.Memory.OOMKills, 1
	}
	return nil, 0
}

// stalls parses a pressure file (https://docs.kernel.org/accounting/psi.html).
// Before Linux 5.13, that of the CPU has no "full".
//
//	some avg10=0.00 avg60=0.00 avg300=0.00 total=367242
//	full avg10=0.00 avg60=0.00 avg300=0.00 total=307738
func stalls(field func(*Stats) *Stalls) parser {
	return func(content []byte, s *Stats) bool {
		wellFormed := true
		for len(content) > 0 {
			var line []byte
			line, content = kernelfile.Line(content)
			var place *Value
			switch kind, _ := kernelfile.Field(line); string(kind) {
			case "some":
				place = &field(s).Some
			case "full":
				place = &field(s).Full
			default:
				continue
			}
			_, total, _ := bytes.Cut(line, []byte("total="))
			digits, _ := kernelfile.Field(total)
			wellFormed = store(place, digits) && wellFormed
			*place = place.times(microsecond)
		}
		return wellFormed
	}
}

// parseIOStat goes by words, not lines: some kernels leave the newline out after a device
// with no counters, and write "(unknown)" for a device that is gone.
//
//	8:16 254:0 rbytes=98304 wbytes=57344 rios=2 wios=14 dbytes=0 dios=0
func parseIOStat(content []byte, s *Stats) bool {
	var device Device
	wellFormed, hasDevice := true, false
	for word, rest := kernelfile.Field(content); len(word) > 0; word, rest = kernelfile.Field(rest) {
		key, digits, isCounter := bytes.Cut(word, []byte{'='})
		if !isCounter {
			device, hasDevice = parseDevice(word)
			continue
		}
		if !hasDevice {
			continue
		}
		var place *Value
		switch string(key) {
		case "rbytes":
			place = &s.ioOn(device).Bytes[Read]
		case "wbytes":
			place = &s.ioOn(device).Bytes[Write]
		case "rios":
			place = &s.ioOn(device).Requests[Read]
		case "wios":
			place = &s.ioOn(device).Requests[Write]
		case "cost.usage":
			place = &s.ioOn(device).Cost.Usage
		case "cost.wait":
			place = &s.ioOn(device).Cost.Wait
		case "cost.indebt":
			place = &s.ioOn(device).Cost.InDebt
		case "cost.indelay":
			place = &s.ioOn(device).Cost.InDelay
		default:
			continue
		}
		wellFormed = store(place, digits) && wellFormed
		if bytes.HasPrefix(key, []byte("cost.")) {
			*place = place.times(microsecond)
		}
	}
	return wellFormed
}
