package status

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Order is a way to sort containers.
type Order string

// The orders. ByStatus goes by TroubleRank, and those of a value have the highest first.
const (
	ByStatus   Order = "status"
	ByName     Order = "name"
	ByRestarts Order = "restarts"
	ByCPU      Order = "cpu"
	ByMemory   Order = "memory"
	ByLimit    Order = "limit"
	ByNetwork  Order = "network"
	ByIO       Order = "io"
	ByDisk     Order = "disk"
	ByPIDs     Order = "pids"
)

// Orders returns the names of all.
func Orders() (names []string) {
	for _, o := range []Order{ByStatus, ByName, ByRestarts, ByCPU, ByMemory, ByLimit, ByNetwork, ByIO, ByDisk, ByPIDs} {
		names = append(names, string(o))
	}
	return names
}

// sortBy puts those that lack the value last, and equal ones by name. An empty name comes after all others.
func sortBy[T any](items []T, o Order, containerOf func(*T) *Container) {
	type keyed struct {
		item  T
		value float64
		name  string
	}
	keys := make([]keyed, len(items))
	for i := range items {
		c := containerOf(&items[i])
		keys[i] = keyed{item: items[i], value: o.valueOf(c), name: nameKey(c.Name)}
	}
	slices.SortStableFunc(keys, func(a, b keyed) int { return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.name, b.name)) })
	for i, key := range keys {
		items[i] = key.item
	}
}

var digits = regexp.MustCompile(`\d+`)

// nameKey ignores case, and puts web-2 before web-10.
func nameKey(name string) string {
	const width = 20
	if name == "" {
		return "\uffff"
	}
	return digits.ReplaceAllStringFunc(strings.ToLower(name), func(number string) string {
		return strings.Repeat("0", max(width-len(number), 0)) + number
	})
}

func (o Order) valueOf(c *Container) float64 {
	switch {
	case o == ByStatus && c.TroubleRank > 0:
		return -float64(c.TroubleRank)
	case o == ByRestarts:
		return float64(c.Restarts)
	case o == ByCPU && c.CPUCores != nil:
		return *c.CPUCores
	case o == ByMemory && c.MemoryBytes != nil:
		return float64(*c.MemoryBytes)
	case o == ByLimit && c.NearestLimit != nil:
		return c.NearestLimit.Ratio
	case o == ByNetwork && c.ShownNetwork().HasRates():
		return *c.ShownNetwork().InPerSecond + *c.ShownNetwork().OutPerSecond
	case o == ByIO && c.IO.HasRates():
		return *c.IO.InPerSecond + *c.IO.OutPerSecond
	case o == ByDisk && c.Disk.HasTotal():
		return float64(*c.Disk.TotalBytes)
	case o == ByPIDs && c.PIDs != nil:
		return float64(*c.PIDs)
	}
	return math.Inf(-1)
}
