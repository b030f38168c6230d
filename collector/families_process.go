package collector

import (
	"container_exporter/cgroupfs"
	"container_exporter/internal/procs"
)

var networkFamilies = []family{
	network("container_network_receive_bytes_total", "Bytes received.",
		func(i *procs.Interface) uint64 { return i.Receive.Bytes }),
	network("container_network_receive_packets_total", "Packets received.",
		func(i *procs.Interface) uint64 { return i.Receive.Packets }),
	network("container_network_receive_packets_dropped_total", "Packets dropped on receipt.",
		func(i *procs.Interface) uint64 { return i.Receive.Dropped }),
	network("container_network_receive_errors_total", "Errors in receiving.",
		func(i *procs.Interface) uint64 { return i.Receive.Errors }),
	network("container_network_transmit_bytes_total", "Bytes sent.",
		func(i *procs.Interface) uint64 { return i.Transmit.Bytes }),
	network("container_network_transmit_packets_total", "Packets sent.",
		func(i *procs.Interface) uint64 { return i.Transmit.Packets }),
	network("container_network_transmit_packets_dropped_total", "Packets dropped instead of sent.",
		func(i *procs.Interface) uint64 { return i.Transmit.Dropped }),
	network("container_network_transmit_errors_total", "Errors in sending.",
		func(i *procs.Interface) uint64 { return i.Transmit.Errors }),
}

func network(name, help string, get func(*procs.Interface) uint64) family {
	return counter(name, help, noFiles, eachCgroup(func(s *sample, out *emitter) {
		for i := range s.interfaces {
			out.add(s.labels, float64(get(&s.interfaces[i])), s.interfaces[i].Name)
		}
	}), "interface")
}

var processFamilies = []family{
	gauge("container_processes", "Processes in the cgroup itself. It needs the host's PID namespace.",
		cgroupfs.Processes, figure(func(s *sample) value { return s.Processes })),
	gauge("container_threads", "Threads in the cgroup and below it.",
		cgroupfs.Threads, figure(func(s *sample) value { return s.Threads })),
	gauge("container_threads_max", "Limit on threads, or 0 for none.",
		cgroupfs.Threads, figure(func(s *sample) value { return s.ThreadLimit })),
	gauge("container_file_descriptors", "Files that its processes have open, counted about once a minute. It needs the host's PID namespace.",
		cgroupfs.Processes, figure(func(s *sample) value { return s.files })),
	gauge("container_sockets", "Sockets that its processes have open, counted about once a minute. It needs the host's PID namespace.",
		cgroupfs.Processes, figure(func(s *sample) value { return s.sockets })),
	gauge("container_ulimits_soft", "Soft limit of the main process, or -1 for none.",
		noFiles, eachCgroup(ulimits), "ulimit"),
}

func ulimits(s *sample, out *emitter) {
	if s.hasFileLimit {
		out.add(s.labels, float64(s.fileLimit), "max_open_files")
	}
}
