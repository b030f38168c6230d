package status

import (
	"cmp"
	"slices"
)

// Order is a way to sort containers.
type Order string

// The orders. ByStatus has the unwell ones first, and those of a value the highest.
const (
	ByStatus   Order = "status"
	ByName     Order = "name"
	ByRestarts Order = "restarts"
	ByCPU      Order = "cpu"
	ByMemory   Order = "memory"
	ByNetwork  Order = "network"
	ByIO       Order = "io"
	ByDisk     Order = "disk"
	ByPIDs     Order = "pids"
)

// Orders returns the names of all.
func Orders() (names []string) {
	for _, o := range []Order{ByStatus, ByName, ByRestarts, ByCPU, ByMemory, ByNetwork, ByIO, ByDisk, ByPIDs} {
		names = append(names, string(o))
	}
	return names
}

// compare puts those that lack the value last, and equal ones by name.
func (o Order) compare(a, b Container) int {
	return cmp.Or(cmp.Compare(o.valueOf(&b), o.valueOf(&a)), cmp.Compare(a.Name, b.Name))
}

func (o Order) valueOf(c *Container) float64 {
	switch {
	case o == ByStatus && IsUnwell(*c):
		return 1
	case o == ByRestarts:
		return float64(c.Restarts)
	case o == ByCPU && c.CPUCores != nil:
		return *c.CPUCores
	case o == ByMemory && c.MemoryBytes != nil:
		return float64(*c.MemoryBytes)
	case o == ByNetwork && c.Network.HasRates():
		return *c.Network.InPerSecond + *c.Network.OutPerSecond
	case o == ByIO && c.IO.HasRates():
		return *c.IO.InPerSecond + *c.IO.OutPerSecond
	case o == ByDisk && c.Disk.HasTotal():
		return float64(*c.Disk.TotalBytes)
	case o == ByPIDs && c.PIDs != nil:
		return float64(*c.PIDs)
	}
	return -1
}

// Group is the containers of one project or namespace.
type Group struct {
	// Total has the group's name, the sums of its members, and all their conditions.
	Total   Container
	Members []Container
}

// Arrange returns the containers in this order, in groups that are in the order of their totals.
// If flat, all are in one group with no name.
func (o Order) Arrange(containers []Container, flat bool) (groups []Group) {
	index := map[string]int{}
	for _, c := range slices.SortedStableFunc(slices.Values(containers), o.compare) {
		name := c.Group
		if flat {
			name = ""
		}
		if _, ok := index[name]; !ok {
			index[name] = len(groups)
			groups = append(groups, Group{Total: Container{Name: name}})
		}
		g := &groups[index[name]]
		g.Members = append(g.Members, c)
		g.Total.add(&c)
	}
	for i := range groups {
		groups[i].Total.Disk = totalDisk(groups[i].Members)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		if o.valueOf(&a.Total) == o.valueOf(&b.Total) && (a.Total.Name == "" || b.Total.Name == "") {
			return cmp.Compare(b.Total.Name, a.Total.Name) // Those in no group come last.
		}
		return o.compare(a.Total, b.Total)
	})
	return groups
}

func (c *Container) add(other *Container) {
	c.Restarts += other.Restarts
	c.Conditions = append(c.Conditions, other.Conditions...)
	c.CPUCores = sum(c.CPUCores, other.CPUCores)
	c.MemoryBytes = sum(c.MemoryBytes, other.MemoryBytes)
	c.PIDs = sum(c.PIDs, other.PIDs)
	c.Network = c.Network.plusRates(other.Network)
	c.IO = c.IO.plusRates(other.IO)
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
