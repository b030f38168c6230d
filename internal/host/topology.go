package host

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// CPU is one logical CPU that is online. Its fields are the kernel's numbers, as text.
type CPU struct {
	ID, Core, Socket string
	// Node is its NUMA node, or its socket on a kernel without NUMA.
	Node   string
	Caches []Cache
}

// Cache is one cache of a CPU.
type Cache struct {
	Type  string
	Level int
	Bytes uint64
	// SharedBy is the number of logical CPUs that use it.
	SharedBy int
}

// CPUs returns those of m whose place the kernel tells.
func (p Paths) CPUs(m Machine) (cpus []CPU) {
	for id := range cpuList(m.online) {
		dir := filepath.Join(p.Sysfs, "devices/system/cpu/cpu"+strconv.Itoa(id))
		at, ok := readPlace(dir)
		if !ok {
			continue
		}
		cpu := CPU{ID: strconv.Itoa(id), Core: at.core, Socket: at.socket, Node: at.socket}
		for _, node := range numbered(dir, "node") {
			cpu.Node = node
		}
		for _, index := range numbered(dir+"/cache", "index") {
			if cache, ok := readCache(dir + "/cache/index" + index); ok {
				cpu.Caches = append(cpu.Caches, cache)
			}
		}
		cpus = append(cpus, cpu)
	}
	return cpus
}

// place is a core. Its number is unique only within its socket.
type place struct{ socket, core string }

// readPlace takes a logical CPU's directory. procfs's sysfs.CPU.Topology would also read two lists
// of siblings by their deprecated names, and gives nothing without them. See
// https://www.kernel.org/doc/Documentation/ABI/stable/sysfs-devices-system-cpu.
func readPlace(dir string) (place, bool) {
	at := place{
		socket: firstLine(dir + "/topology/physical_package_id"),
		core:   firstLine(dir + "/topology/core_id"),
	}
	return at, at.core != ""
}

func readCache(dir string) (Cache, bool) {
	cache := Cache{Type: firstLine(dir + "/type")}
	_, err := fmt.Sscanf(firstLine(dir+"/level")+" "+firstLine(dir+"/size"), "%d %dK", &cache.Level, &cache.Bytes)
	cache.Bytes <<= 10
	for range cpuList(firstLine(dir + "/shared_cpu_list")) {
		cache.SharedBy++
	}
	return cache, err == nil
}

// NUMANode is the memory of one NUMA node.
type NUMANode struct {
	ID string
	// Memory is nil if it is unknown.
	Memory *uint64
	// Distances is indexed by the other node's place in the list of nodes.
	Distances []uint64
	HugePages []HugePagePool
}

// HugePagePool is how many huge pages of one size are set aside.
type HugePagePool struct{ KiB, Count uint64 }

// NUMANodes returns them in the order of their numbers, and none on a kernel without NUMA.
func (p Paths) NUMANodes() (nodes []NUMANode) {
	root := filepath.Join(p.Sysfs, "devices/system/node")
	for id := range cpuList(firstLine(root + "/online")) {
		node := NUMANode{ID: strconv.Itoa(id)}
		dir := root + "/node" + node.ID
		var total uint64
		if _, err := fmt.Sscanf(firstLine(dir+"/meminfo"), "Node "+node.ID+" MemTotal: %d kB", &total); err == nil {
			node.Memory = new(total << 10)
		}
		for word := range strings.FieldsSeq(firstLine(dir + "/distance")) {
			if distance, err := strconv.ParseUint(word, 10, 64); err == nil {
				node.Distances = append(node.Distances, distance)
			}
		}
		node.HugePages = hugePagePools(dir + "/hugepages")
		nodes = append(nodes, node)
	}
	return nodes
}

// HugePageSizes returns the machine's sizes of huge pages, as cgroups' files spell them.
func (p Paths) HugePageSizes() (sizes []string) {
	for _, pool := range hugePagePools(filepath.Join(p.Sysfs, "kernel/mm/hugepages")) {
		switch {
		case pool.KiB >= 1<<20:
			sizes = append(sizes, fmt.Sprint(pool.KiB>>20, "GB"))
		case pool.KiB >= 1<<10:
			sizes = append(sizes, fmt.Sprint(pool.KiB>>10, "MB"))
		default:
			sizes = append(sizes, fmt.Sprint(pool.KiB, "KB"))
		}
	}
	return sizes
}

func hugePagePools(dir string) (pools []HugePagePool) {
	for _, size := range numbered(dir, "hugepages-") {
		var pool HugePagePool
		if _, err := fmt.Sscanf(size+" "+firstLine(dir+"/hugepages-"+size+"/nr_hugepages"), "%dkB %d", &pool.KiB, &pool.Count); err == nil {
			pools = append(pools, pool)
		}
	}
	return pools
}

// numbered returns the rest of each name in dir that has the prefix and then a digit.
func numbered(dir, prefix string) []string {
	names, _ := fs.Glob(os.DirFS(dir), prefix+"[0-9]*")
	for i := range names {
		names[i] = names[i][len(prefix):]
	}
	return names
}
