package host

import (
	"bytes"
	"io/fs"
	"slices"
	"unsafe"

	"container_exporter/internal/host/kernelfile"
)

// Interface holds the counters of one network interface.
type Interface struct {
	Name              string
	Receive, Transmit Traffic
}

// Traffic holds the counters of one direction.
type Traffic struct{ Bytes, Packets, Errors, Dropped uint64 }

// Interfaces reads the interfaces of the process's network namespace, overwriting reuse. It skips
// the loopback, and those that isWanted refuses. That must not keep the name.
func (r *ProcReader) Interfaces(p *Process, reuse []Interface, isWanted func(name string) bool) ([]Interface, error) {
	content, err := r.read(p.netDev, kernelfile.Paged)
	if err != nil {
		return reuse[:0], err
	}
	interfaces, wellFormed := parseNetDev(content, reuse, isWanted)
	if !wellFormed {
		err = &fs.PathError{Op: "read", Path: p.netDev.String(), Err: kernelfile.ErrMalformed}
	}
	return interfaces, err
}

// parseNetDev parses /proc/PID/net/dev, which has two header lines and then 8 counters for each
// direction. See https://docs.kernel.org/filesystems/proc.html.
//
//	eth0: 1136 12 0 0 0 0 0 0 612 8 0 0 0 0 0 0
func parseNetDev(content []byte, reuse []Interface, isWanted func(string) bool) (interfaces []Interface, wellFormed bool) {
	interfaces = reuse[:0]
	wellFormed = true
	for len(content) > 0 {
		var line []byte
		line, content = kernelfile.Line(content)
		name, counters, isInterface := bytes.Cut(line, []byte{':'})
		name = bytes.TrimLeft(name, " ")
		if !isInterface || string(name) == "lo" || !isWanted(unsafe.String(unsafe.SliceData(name), len(name))) {
			continue
		}
		receive, counters, hasReceive := parseTraffic(counters)
		transmit, _, hasTransmit := parseTraffic(counters)
		if !hasReceive || !hasTransmit || len(name) == 0 {
			wellFormed = false
			continue
		}
		// The file is read a page at a time, so an interface can repeat if the list changes meanwhile.
		if slices.ContainsFunc(interfaces, func(i Interface) bool { return i.Name == string(name) }) {
			continue
		}
		interfaces = slices.Grow(interfaces, 1)[:len(interfaces)+1]
		last := &interfaces[len(interfaces)-1]
		if last.Name != string(name) { // Saves an allocation: the name rarely changes between scrapes.
			last.Name = string(name)
		}
		last.Receive, last.Transmit = receive, transmit
	}
	return interfaces, wellFormed
}

func parseTraffic(text []byte) (traffic Traffic, rest []byte, ok bool) {
	var counters [8]uint64
	for i := range counters {
		var digits []byte
		digits, text = kernelfile.Field(text)
		counters[i], ok = kernelfile.Uint(digits)
		if !ok {
			return Traffic{}, nil, false
		}
	}
	return Traffic{Bytes: counters[0], Packets: counters[1], Errors: counters[2], Dropped: counters[3]}, text, true
}
