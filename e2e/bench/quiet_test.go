//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// TestQuietNode has pods that hardly work, and that nobody replaces.
func TestQuietNode(t *testing.T) {
	pods := setting("LAB_PODS", 110)
	lab.Run(t, lab.Node{Pods: pods}, func(t *testing.T) {
		// Where nothing changes, an exporter lists containerd's records once in five minutes.
		const listingPeriod, copies = 5 * time.Minute, 10
		c := comparison{containers: 2 * pods}
		p := c.measurePairs(t)

		stopKubelet(t)
		beside := c.daemonsUseBeside(t, p.ours.usual, copies, listingPeriod)
		p.setCausedByOurs(causedByOne(beside, daemonsUseAlone(t, 3*interval), copies))
		p.print(t, quietGoal)
	})
}

// TestOptions sets the exporter's modes beside each other, the kubelet and containerd's own endpoint, on the quiet node.
func TestOptions(t *testing.T) {
	pods := setting("LAB_PODS", 110)
	lab.Run(t, lab.Node{Pods: pods}, func(t *testing.T) {
		c := comparison{containers: 2 * pods}
		exporter := lab.Binary(t)
		raw, firstScrape := c.startNamed(t, "container_exporter", exporter)
		fewFiles, _ := c.startNamed(t, "2,048 files held", exporter, "--cgroups.max-open-files=2048")
		kubeletMode, _ := c.startNamed(t, "kubelet mode", exporter, "--label-mode=kubelet")
		withoutSandboxes := comparison{containers: pods}
		noPods, _ := withoutSandboxes.startNamed(t, "kubelet mode, no pods", exporter, "--label-mode=kubelet", "--no-cgroups.pods")
		lean, _ := withoutSandboxes.startNamed(t, "kubelet mode, lean", exporter, "--label-mode=kubelet", "--metrics.allow=lean")
		peaks, _ := c.startNamed(t, "with peaks", exporter, "--collector.peaks")
		idle, _ := c.startNamed(t, "not scraped", exporter)
		ours := []*subject{raw, fewFiles, kubeletMode, noPods, lean, peaks}
		kubelet := &subject{name: "kubelet (whole process)", pid: lab.Kubelet(t).PID(), url: string(lab.KubeletCadvisor)}
		subjects := slices.Concat(ours, []*subject{kubelet})

		floor := floorOf(t, raw)
		c.measure(t, subjects, floor)
		killAll(ours)

		stopKubelet(t)
		idleBefore := idle.cpu(t)
		began := time.Now()
		alone := daemonsUseAlone(t, time.Minute)
		endpoint := &subject{name: "containerd's endpoint", url: "http://127.0.0.1:1338/v1/metrics"}
		endpoint.cost.caused = causedByOne(daemonsUse(t, time.Minute, endpoint), alone, 1)
		endpoint.cost.scrape = endpoint.medianScrape()
		idleCores := float64(idle.cpu(t)-idleBefore) / float64(time.Since(began))
		costTable(t, append(subjects, endpoint), floor).print(t)

		targets := newTargets()
		targets.target("CPU / containerd's endpoint", ms(raw.cost.cpu)/ms(endpoint.cost.caused), 1, asFraction)
		theirFamilies, ourFamilies := endpoint.families(t), raw.families(t)
		targets.target(fmt.Sprintf("its %d families / our %d", theirFamilies, ourFamilies), float64(theirFamilies)/float64(ourFamilies), 1, asFactor)
		targets.target("CPU of kubelet mode / raw mode", ms(kubeletMode.cost.cpu)/ms(raw.cost.cpu), 1.5, asFactor)
		targets.target("CPU with peaks / without", ms(peaks.cost.cpu)/ms(raw.cost.cpu), 2, asFactor)
		targets.target("CPU with nobody scraping", idleCores, 0.0002, asPercent)
		targets.target("start to first scrape, all containers named", firstScrape.Seconds(), 1, asSeconds)
		targets.print(t)
	})
}

// stopKubelet freezes it until the test ends, as its polling would drown what others cause in containerd.
func stopKubelet(t *testing.T) {
	t.Helper()
	lab.Freeze(t, lab.Kubelet(t).PID())
}
