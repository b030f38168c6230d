package collector

import "container_exporter/cgroupfs"

// carriedIO keeps a cgroup's counters of I/O from falling. On cgroup v1, a parent's are the sum of the
// cgroups that exist, so they lose the part of one that is removed. Prometheus would take that for a reset.
type carriedIO map[cgroupfs.Device]*carriedDevice

type carriedDevice struct {
	bytes, requests [len(cgroupfs.DeviceIO{}.Bytes)]carriedCounter
}

type carriedCounter struct{ last, lost uint64 }

// addTo adds what the counters have lost since they were first seen.
func (c carriedIO) addTo(all []cgroupfs.DeviceIO) {
	for i := range all {
		io := &all[i]
		if c[io.Device] == nil {
			c[io.Device] = new(carriedDevice)
		}
		carried := c[io.Device]
		for operation := range io.Bytes {
			io.Bytes[operation] = carried.bytes[operation].next(io.Bytes[operation])
			io.Requests[operation] = carried.requests[operation].next(io.Requests[operation])
		}
	}
}

func (c *carriedCounter) next(read value) value {
	n, ok := read.Get()
	if !ok {
		return read
	}
	c.lost += c.last - min(n, c.last)
	c.last = n
	return cgroupfs.Known(n + c.lost)
}
