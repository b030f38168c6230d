package status

import "cmp"

// totalOf returns the sums of some containers, and the rank of the one that is worst off.
func totalOf(containers []Container) Container {
	total := Container{Disk: totalDisk(containers)}
	type podName struct{ namespace, pod string }
	counted := map[podName]bool{}
	for _, c := range containers {
		total.Restarts += c.Restarts
		total.CPUCores = sum(total.CPUCores, c.CPUCores)
		total.MemoryBytes = sum(total.MemoryBytes, c.MemoryBytes)
		total.PIDs = sum(total.PIDs, c.PIDs)
		total.IO = total.IO.plusRates(c.IO)
		if c.TroubleRank > 0 {
			total.TroubleRank = min(cmp.Or(total.TroubleRank, c.TroubleRank), c.TroubleRank)
		}
		switch pod := (podName{c.Namespace, c.Pod}); {
		case c.PodNetwork == nil:
			total.Network = total.Network.plusRates(c.Network)
		case !counted[pod]:
			counted[pod] = true
			total.Network = total.Network.plusRates(c.PodNetwork)
		}
	}
	return total
}

// totalDisk counts a shared volume once, and is nil while a container's total is unknown.
func totalDisk(containers []Container) *Disk {
	var total *uint64
	counted := map[int]bool{}
	for _, c := range containers {
		if c.Disk == nil {
			continue
		}
		if c.Disk.TotalBytes == nil {
			return nil
		}
		added := *c.Disk.TotalBytes - c.Disk.SharedBytes
		for _, v := range c.Disk.Volumes {
			if v.SharedID != 0 && !counted[v.SharedID] {
				counted[v.SharedID] = true
				added += v.Bytes
			}
		}
		total = sum(total, &added)
	}
	return optional(Disk{TotalBytes: total}, total != nil)
}

func (t *Traffic) plusRates(other *Traffic) *Traffic {
	if t == nil || other == nil {
		return cmp.Or(t, other)
	}
	return &Traffic{InPerSecond: sum(t.InPerSecond, other.InPerSecond), OutPerSecond: sum(t.OutPerSecond, other.OutPerSecond)}
}

func sum[Number float64 | uint64](a, b *Number) *Number {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
