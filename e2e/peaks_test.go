package e2e

import (
	"fmt"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

const (
	peakMemory = "container_memory_working_set_peak_bytes"
	peakCPU    = "container_cpu_peak_cores"
)

func TestPeaks(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		const spike, interval = 150 << 20, time.Second
		lab.StartDocker(t)
		r := plainDocker()
		spiky := findControlled(t, "spiky", r.start(t, "spiky", []string{"--shm-size=200m"}, controlledScript("spiky")))
		began := time.Now()
		usedAtStart := spiky.cgroup.cpuSeconds(t)
		start := func(window string) *lab.Exporter {
			return lab.StartExporter(t, "--collector.peaks", "--peaks.interval="+interval.String(), "--peaks.window="+window)
		}
		remembering, forgetting := start("1h"), start("12s")
		remembering.Await(t, peakCPU, spiky.labels, lab.Present())

		usedBeforeSpike := spiky.cgroup.cpuSeconds(t)
		lab.Docker(t, "exec", spiky.labels["name"], "sh", "-c", "fallocate -l 150m /dev/shm/held; "+costlyJob)
		usedInSpike := spiky.cgroup.cpuSeconds(t) - usedBeforeSpike
		// A new container has a rate only after two rounds of samples, so one began after the spike did.
		marker := r.start(t, "marker", nil, "sleep 600")
		remembering.Await(t, peakCPU, marker, lab.Present())
		forgetting.Await(t, peakCPU, marker, lab.Present())
		lab.Docker(t, "exec", spiky.labels["name"], "rm", "/dev/shm/held")

		for scrape := range 2 { // A scrape resets nothing.
			t.Run(fmt.Sprint("scrape ", scrape+1), func(t *testing.T) {
				m := remembering.Scrape(t)
				m.Expect(t, "container_memory_working_set_bytes", spiky.labels, lab.Between(0, spike/10))
				m.Expect(t, peakMemory, spiky.labels, lab.Between(spike, spiky.cgroup.peakBytes(t)))
				// The highest rate is at least the mean, and at most that of all the use in one interval.
				mean := usedInSpike / time.Since(began).Seconds()
				most := (spiky.cgroup.cpuSeconds(t) - usedAtStart) / interval.Seconds()
				m.Expect(t, peakCPU, spiky.labels, lab.Between(mean, most))
			})
		}
		forgetting.Await(t, peakMemory, spiky.labels, lab.Between(0, spike/10))
	})
}
