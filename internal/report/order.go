package report

import (
	"cmp"
	"slices"
)

// Order is a way to sort containers.
type Order string

// The orders. ByStatus is that of [UnwellFirst], and those of a value have the highest first.
const (
	ByStatus Order = "status"
	ByName   Order = "name"
	ByCPU    Order = "cpu"
	ByMemory Order = "memory"
	ByDisk   Order = "disk"
)

// Orders returns the names of all.
func Orders() []string {
	return []string{string(ByStatus), string(ByName), string(ByCPU), string(ByMemory), string(ByDisk)}
}

// Sort keeps the order of equal containers. Those that lack the value come last.
func (o Order) Sort(containers []Container) {
	slices.SortStableFunc(containers, func(a, b Container) int {
		if o == ByName {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Compare(o.valueOf(&b), o.valueOf(&a))
	})
}

func (o Order) valueOf(c *Container) float64 {
	switch {
	case o == ByCPU && c.CPUCores != nil:
		return *c.CPUCores
	case o == ByMemory && c.MemoryBytes != nil:
		return float64(*c.MemoryBytes)
	case o == ByDisk && c.Disk != nil:
		return float64(c.Disk.TotalBytes)
	}
	return -1
}
