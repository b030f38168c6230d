package cgroupfs

import (
	"bytes"
	"math"

	"container_exporter/internal/host/kernelfile"
)

// A parser stores the values that it can read, and reports whether the whole file was valid.
// See https://docs.kernel.org/admin-guide/cgroup-v2.html.
type parser func(content []byte, s *Stats) (wellFormed bool)

// number parses a file that holds one number:
//
//	4096
func number(field func(*Stats) *Value) parser {
	return func(content []byte, s *Stats) bool {
		return store(field(s), bytes.TrimSpace(content))
	}
}

// limit parses a file that holds one number, "max", or v1's huge number for no limit.
func limit(field func(*Stats) *Value) parser {
	const huge = 1 << 62
	return func(content []byte, s *Stats) bool {
		word := bytes.TrimSpace(content)
		n, ok := kernelfile.Uint(word)
		if string(word) == "max" || n > huge {
			*field(s) = Known(0)
			return true
		}
		if ok {
			*field(s) = Known(n)
		}
		return ok
	}
}

// keyed parses a flat keyed file. field returns the destination of each wanted key, and the factor
// that converts its unit.
//
//	nr_periods 49
//	nr_throttled 6
func keyed(field func(key []byte, s *Stats) (*Value, uint64)) parser {
	return func(content []byte, s *Stats) bool {
		wellFormed := true
		for len(content) > 0 {
			var line []byte
			line, content = kernelfile.Line(content)
			space := bytes.IndexByte(line, ' ')
			if space < 0 {
				wellFormed = wellFormed && len(line) == 0
				continue
			}
			if dst, factor := field(line[:space], s); dst != nil {
				wellFormed = store(dst, line[space+1:]) && wellFormed
				*dst = dst.times(factor)
			}
		}
		return wellFormed
	}
}

func store(dst *Value, digits []byte) bool {
	n, ok := kernelfile.Uint(digits)
	if ok {
		*dst = Known(n)
	} else {
		*dst = Value{}
	}
	return ok
}

// storeQuota stores a CPU quota, unless it equals none: "-1" on v1, "max" on v2.
// See https://docs.kernel.org/scheduler/sched-bwc.html.
func storeQuota(word []byte, none string, s *Stats) bool {
	return string(word) == none || store(&s.CPU.Quota, word)
}

// parseProcesses parses cgroup.procs, a process id on each line.
func parseProcesses(content []byte, s *Stats) bool {
	for word, rest := kernelfile.Field(content); len(word) > 0; word, rest = kernelfile.Field(rest) {
		pid, ok := kernelfile.Uint(word)
		if !ok || pid > math.MaxInt32 {
			s.PIDs = s.PIDs[:0]
			return false
		}
		s.PIDs = append(s.PIDs, int(pid))
	}
	s.Processes = Known(uint64(len(s.PIDs)))
	return true
}

// parseDevice parses "major:minor".
func parseDevice(word []byte) (Device, bool) {
	before, after, _ := bytes.Cut(word, []byte{':'})
	major, hasMajor := kernelfile.Uint(before)
	minor, hasMinor := kernelfile.Uint(after)
	return Device{Major: uint32(major), Minor: uint32(minor)}, hasMajor && hasMinor && max(major, minor) <= math.MaxUint32
}

// ioOn returns the device's entry, adding one if there is none.
func (s *Stats) ioOn(device Device) *DeviceIO {
	for i := len(s.IO) - 1; i >= 0; i-- {
		if s.IO[i].Device == device {
			return &s.IO[i]
		}
	}
	s.IO = append(s.IO, DeviceIO{Device: device})
	return &s.IO[len(s.IO)-1]
}
