package collector

import (
	"cmp"
	"path"
	"slices"

	"container_exporter/internal/linux"
	"container_exporter/inventory"
)

// Network is the group of network interfaces.
const Network Group = "network"

var networkGroup = group{name: Network, onByDefault: true, newReader: newNetworkReader, families: []family{
	network("container_network_receive_bytes_total", "Bytes received.",
		func(i *linux.Interface) uint64 { return i.Receive.Bytes }),
	network("container_network_receive_packets_total", "Packets received.",
		func(i *linux.Interface) uint64 { return i.Receive.Packets }),
	network("container_network_receive_packets_dropped_total", "Packets dropped on receipt.",
		func(i *linux.Interface) uint64 { return i.Receive.Dropped }),
	network("container_network_receive_errors_total", "Errors in receiving.",
		func(i *linux.Interface) uint64 { return i.Receive.Errors }),
	network("container_network_transmit_bytes_total", "Bytes sent.",
		func(i *linux.Interface) uint64 { return i.Transmit.Bytes }),
	network("container_network_transmit_packets_total", "Packets sent.",
		func(i *linux.Interface) uint64 { return i.Transmit.Packets }),
	network("container_network_transmit_packets_dropped_total", "Packets dropped instead of sent.",
		func(i *linux.Interface) uint64 { return i.Transmit.Dropped }),
	network("container_network_transmit_errors_total", "Errors in sending.",
		func(i *linux.Interface) uint64 { return i.Transmit.Errors }),
}}

func network(name, help string, get func(*linux.Interface) uint64) family {
	return counter(name, help, noFiles, eachCgroup(func(s *sample, out *emitter) {
		for i := range s.interfaces {
			out.add(s.labels, float64(get(&s.interfaces[i])), s.interfaces[i].Name)
		}
	}), "interface")
}

// networkReader reads each network namespace once, so that sums count it once.
type networkReader struct {
	*scanner
	// owners gives the sample that each namespace is counted on.
	owners map[linux.Namespace]*sample
	// sandboxes has, by their pod's UID, those without a process, as CRI-O makes them.
	sandboxes map[string]*sample
}

func newNetworkReader(s *scanner) reader {
	return &networkReader{s, map[linux.Namespace]*sample{}, map[string]*sample{}}
}

func (n *networkReader) read(r *reading) {
	if n.initProcess == nil || n.initProcess.Network == 0 { // Containers on the host's network could not be recognised.
		return
	}
	defer clear(n.owners)
	defer clear(n.sandboxes)
	for i := range r.samples {
		s := &r.samples[i]
		if c := s.container; c != nil && c.PID == 0 && c.State == inventory.Running && c.IsSandbox() {
			n.sandboxes[c.Labels[inventory.LabelPodUID]] = s
		}
		process := n.mainProcess(s.cgroup)
		if process == nil || process.Network == 0 || process.Network == n.initProcess.Network && s.container != nil {
			continue
		}
		if owner := n.owners[process.Network]; owner == nil || isBetterOwner(s.container, owner.container) {
			n.owners[process.Network] = s
		}
	}
	for _, s := range n.owners {
		process, isServed := s.cgroup.process, n.isHostInterfaceServed
		if s.container != nil {
			isServed = func(string) bool { return true }
			if pod, ok := s.container.KubernetesPod(); ok {
				s = cmp.Or(n.sandboxes[pod.UID], s)
			}
		}
		var err error
		s.interfaces, err = n.proc.Interfaces(process, s.interfaces, isServed)
		n.recordError(r, err)
	}
}

// hostSideLinks are the host's ends of containers' links, whose traffic is counted on the containers.
var hostSideLinks = []string{"veth*", "docker*", "nerdctl*"}

func (n *networkReader) isHostInterfaceServed(name string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // New has checked the patterns.
		return ok
	}
	return !slices.ContainsFunc(hostSideLinks, matches) && !slices.ContainsFunc(n.config.ExcludedInterfaces, matches)
}

// isBetterOwner prefers a pod's sandbox, and then the container that the other can have joined.
func isBetterOwner(c, other *inventory.Container) bool {
	if c.IsSandbox() != other.IsSandbox() {
		return c.IsSandbox()
	}
	return c.CreatedAt.Before(other.CreatedAt)
}
