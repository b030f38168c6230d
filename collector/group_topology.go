package collector

import (
	"strconv"

	"container_exporter/internal/host"
)

// CPUTopology is the group of the machine's cores, caches and NUMA nodes.
const CPUTopology Group = "cpu_topology"

var topologyGroup = group{name: CPUTopology, newReader: func(s setup) reader { return &topologyReader{paths: s.paths} }, families: []family{
	gauge("machine_cpu_cache_capacity_bytes", "Size of a cache. One that the whole NUMA node shares has no core.",
		noFiles, cacheSizes, "core_id", "level", "node_id", "type").with(machineSize),
	gauge("machine_thread_siblings_count", "Logical CPUs of the core that this one is on.",
		noFiles, threadSiblings, "core_id", "node_id", "thread_id").with(machineSize),
	gauge("machine_node_memory_capacity_bytes", "Memory of the NUMA node.",
		noFiles, nodeMemory, "node_id"),
	gauge("machine_node_hugepages_count", "Huge pages that are set aside on the NUMA node, by their size in KiB.",
		noFiles, nodeHugePages, "node_id", "page_size"),
	gauge("machine_node_distance", "Relative cost of reaching another NUMA node's memory; a node's own is 10.",
		noFiles, nodeDistances, "node_id", "target_node_id"),
}}

// topology does not change once it is in a reading.
type topology struct {
	cpus  []host.CPU
	nodes []host.NUMANode
	// perCore and perNode count logical CPUs.
	perCore map[[2]string]int
	perNode map[string]int
}

func (t *topology) siblings(cpu host.CPU) int { return t.perCore[[2]string{cpu.Socket, cpu.Core}] }

// topologyReader reads the CPUs again only when others are online: they take thousands of files.
type topologyReader struct {
	paths host.Paths
	last  topology
	of    host.Machine
}

func (t *topologyReader) read(r *reading) {
	if !r.machine.HasCPUsOf(t.of) {
		t.of = r.machine
		t.last = topology{cpus: t.paths.CPUs(r.machine), perCore: map[[2]string]int{}, perNode: map[string]int{}}
		for _, cpu := range t.last.cpus {
			t.last.perCore[[2]string{cpu.Socket, cpu.Core}]++
			t.last.perNode[cpu.Node]++
		}
	}
	r.topology = t.last
	r.topology.nodes = t.paths.NUMANodes()
}

func cacheSizes(r *reading, out *emitter) {
	served := map[[4]string]bool{}
	for _, cpu := range r.topology.cpus {
		for _, cache := range cpu.Caches {
			labels := [4]string{cpu.Core, strconv.Itoa(cache.Level), cpu.Node, cache.Type}
			if cache.Level > 2 && cache.SharedBy == r.topology.perNode[cpu.Node] {
				labels[0] = ""
			}
			if !served[labels] {
				served[labels] = true
				out.add(r.machineLabels, float64(cache.Bytes), labels[:]...)
			}
		}
	}
}

func threadSiblings(r *reading, out *emitter) {
	for _, cpu := range r.topology.cpus {
		out.add(r.machineLabels, float64(r.topology.siblings(cpu)), cpu.Core, cpu.Node, cpu.ID)
	}
}

func nodeMemory(r *reading, out *emitter) {
	for _, node := range r.topology.nodes {
		out.addKnown(r.machineLabels, known(node.Memory), node.ID)
	}
}

func nodeHugePages(r *reading, out *emitter) {
	for _, node := range r.topology.nodes {
		for _, pool := range node.HugePages {
			out.add(r.machineLabels, float64(pool.Count), node.ID, strconv.FormatUint(pool.KiB, 10))
		}
	}
}

func nodeDistances(r *reading, out *emitter) {
	nodes := r.topology.nodes
	for _, node := range nodes {
		for i, distance := range node.Distances[:min(len(node.Distances), len(nodes))] {
			out.add(r.machineLabels, float64(distance), node.ID, nodes[i].ID)
		}
	}
}
