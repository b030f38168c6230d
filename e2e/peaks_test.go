package e2e

import (
	"testing"

	"container_exporter/e2e/lab"
)

func TestPeaks(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		const memory, cpu, spike = "container_memory_working_set_peak_bytes", "container_cpu_peak_cores", 150 << 20
		lab.StartDocker(t)
		lab.DockerRun(t, "spiky", []string{"--network=none", "--cpus=0.3", "--shm-size=200m"})
		exporter, spiky := lab.StartExporter(t, "--collector.peaks", "--peaks.window=12s"), lab.Labels{"name": "spiky"}
		exporter.Await(t, cpu, spiky, lab.Between(0, 0.01))

		lab.Docker(t, "exec", "spiky", "sh", "-c", "fallocate -l 150m /dev/shm/held; timeout 3 sh -c 'while :; do :; done'; rm /dev/shm/held")
		for range 2 { // A scrape resets nothing.
			m := exporter.Scrape(t)
			t.Logf("the peaks are %.1f MiB and %.3f cores", m.Value(t, memory, spiky)/(1<<20), m.Value(t, cpu, spiky))
			m.Expect(t, "container_memory_working_set_bytes", spiky, lab.Between(0, spike/10))
			m.Expect(t, memory, spiky, lab.Between(spike, 1.05*spike))
			// A second can hold an eleventh period, the kernel stops a process only at a tick, and a busy machine gives less.
			most := 0.38
			if lab.InGuest() { // Recent kernels let a system call run past the quota, and emulation makes fallocate long.
				most = 1.1
			}
			m.Expect(t, cpu, spiky, lab.Between(0.2, most))
		}
		exporter.Await(t, memory, spiky, lab.Between(0, spike/10))
	})
}
