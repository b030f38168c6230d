package collector

import "container_exporter/cgroupfs"

// Pressure is the group of pressure stall information.
const Pressure Group = "pressure"

var pressureGroup = group{name: Pressure, onByDefault: true, families: []family{
	counter("container_pressure_cpu_waiting_seconds_total", "Time in which some task waited for a CPU.",
		cgroupfs.CPUPressure, nanoseconds(func(s *sample) value { return s.CPUStalls.Some })),
	counter("container_pressure_cpu_stalled_seconds_total", "Time in which all busy tasks waited for a CPU.",
		cgroupfs.CPUPressure, nanoseconds(func(s *sample) value { return s.CPUStalls.Full })),
	counter("container_pressure_memory_waiting_seconds_total", "Time in which some task waited for memory.",
		cgroupfs.MemoryPressure, nanoseconds(func(s *sample) value { return s.MemoryStalls.Some })),
	counter("container_pressure_memory_stalled_seconds_total", "Time in which all busy tasks waited for memory.",
		cgroupfs.MemoryPressure, nanoseconds(func(s *sample) value { return s.MemoryStalls.Full })),
	counter("container_pressure_io_waiting_seconds_total", "Time in which some task waited for block I/O.",
		cgroupfs.IOPressure, nanoseconds(func(s *sample) value { return s.IOStalls.Some })),
	counter("container_pressure_io_stalled_seconds_total", "Time in which all busy tasks waited for block I/O.",
		cgroupfs.IOPressure, nanoseconds(func(s *sample) value { return s.IOStalls.Full })),
}}
