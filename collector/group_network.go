package collector

import (
	"path"
	"slices"

	"container_exporter/internal/host"
)

// Network is the group of network interfaces.
const Network Group = "network"

var networkGroup = group{name: Network, onByDefault: true, newReader: newNetworkReader, families: []family{
	network("container_network_receive_bytes_total", "Bytes received.",
		func(i *host.Interface) uint64 { return i.Receive.Bytes }),
	network("container_network_receive_packets_total", "Packets received.",
		func(i *host.Interface) uint64 { return i.Receive.Packets }),
	network("container_network_receive_packets_dropped_total", "Packets dropped on receipt.",
		func(i *host.Interface) uint64 { return i.Receive.Dropped }),
	network("container_network_receive_errors_total", "Errors in receiving.",
		func(i *host.Interface) uint64 { return i.Receive.Errors }),
	network("container_network_transmit_bytes_total", "Bytes sent.",
		func(i *host.Interface) uint64 { return i.Transmit.Bytes }),
	network("container_network_transmit_packets_total", "Packets sent.",
		func(i *host.Interface) uint64 { return i.Transmit.Packets }),
	network("container_network_transmit_packets_dropped_total", "Packets dropped instead of sent.",
		func(i *host.Interface) uint64 { return i.Transmit.Dropped }),
	network("container_network_transmit_errors_total", "Errors in sending.",
		func(i *host.Interface) uint64 { return i.Transmit.Errors }),
}}

func network(name, help string, get func(*host.Interface) uint64) family {
	return counter(name, help, noFiles, eachNetwork(func(s *sample, out *emitter) {
		for i := range s.interfaces {
			out.add(s.labels, float64(get(&s.interfaces[i])), s.interfaces[i].Name)
		}
	}), "interface")
}

type networkReader struct {
	processes *processes
	excluded  []string
}

func newNetworkReader(s setup) reader {
	return networkReader{processes: s.processes, excluded: s.config.ExcludedInterfaces}
}

func (n networkReader) read(r *reading) {
	for _, network := range n.processes.networksOf(r) {
		s := network.owner
		isServed := n.isHostInterfaceServed
		if s.container != nil {
			isServed = func(string) bool { return true }
		}
		var err error
		s.interfaces, err = n.processes.proc.Interfaces(network.process, s.interfaces, isServed)
		r.fail(err)
	}
}

// hostSideLinks are the host's ends of containers' links, whose traffic is counted on the containers.
var hostSideLinks = []string{"veth*", "docker*", "nerdctl*"}

func (n networkReader) isHostInterfaceServed(name string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // New has checked the patterns.
		return ok
	}
	return !slices.ContainsFunc(hostSideLinks, matches) && !slices.ContainsFunc(n.excluded, matches)
}
