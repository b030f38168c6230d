//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// setting returns a number that an environment variable may change.
func setting(name string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, usual)
}

func TestCost(t *testing.T) {
	pods := setting("LAB_PODS", 110)
	lab.Run(t, lab.Node{Pods: pods}, func(t *testing.T) {
		c := comparison{pods: pods, slowdown: 1, rounds: setting("LAB_ROUNDS", 8)}
		raw, firstScrape := c.startNamed(t, "container_exporter")
		tuned, _ := c.startNamed(t, "container_exporter, tuned", fewLabels...)
		kubeletMode, _ := c.startNamed(t, "container_exporter, kubelet mode", "--label-mode=kubelet")
		fewFiles, _ := c.startNamed(t, "container_exporter, 2,048 files held", "--cgroups.max-open-files=2048")
		lean := start(t, "the same, lean", lab.Binary(t), "--label-mode=kubelet", "--metrics.allow=lean")
		idle, sampler := start(t, "not scraped", lab.Binary(t)), start(t, "not scraped, with peaks", lab.Binary(t), "--collector.peaks")
		kubelet := &subject{name: "kubelet (whole process)", pid: lab.Kubelet(t).PID(), url: string(lab.KubeletCadvisor)}
		peers := []*subject{kubelet}
		if os.Getenv("PEER") != "" {
			peers = c.startCadvisors(t)
		}
		ours := []*subject{raw, tuned, fewFiles, kubeletMode, lean}
		subjects := slices.Concat(ours, peers)
		for _, s := range append(subjects, idle, sampler, kubelet) {
			lab.Eventually(t, s.tryScrape)
		}

		floor := floorOf(t, raw)
		c.warmUp(t, subjects, floor)
		idleBefore, samplerBefore, began := idle.cpu(t), sampler.cpu(t), time.Now()
		costs := c.scrapeInTurn(t, subjects, floor, c.rounds)
		idleCores := float64(idle.cpu(t)-idleBefore) / float64(time.Since(began))
		sampling := time.Duration((float64(sampler.cpu(t)-samplerBefore)/float64(time.Since(began)) - idleCores) * float64(usualInterval))
		for _, s := range append(subjects, idle, sampler) {
			if s != kubelet {
				s.process.Kill()
			}
		}
		caused, endpoint := c.inContainerd(t, kubelet, costs)
		for _, s := range ours {
			costs[s].cpu += caused
		}

		results := costTable(t, append(subjects, endpoint), costs, floor)
		results.add("of ours, caused in containerd\t%.1f ms", ms(caused))
		results.add("what the group peaks adds\t%.1f ms", ms(sampling))
		results.print(t)

		targets := cadvisorTargets(raw, tuned, peers, costs)
		targets.target("CPU / containerd's endpoint", ms(costs[raw].cpu)/ms(costs[endpoint].cpu), 1, asFraction)
		targets.target(fmt.Sprintf("its %d families / our %d", endpoint.families(t), raw.families(t)), float64(endpoint.families(t))/float64(raw.families(t)), 1, asFactor)
		leanSeries, _ := lean.contents(t)
		kubeletSeries, _ := kubelet.contents(t)
		targets.target(fmt.Sprintf("lean series / the kubelet's %d", kubeletSeries), float64(leanSeries)/float64(kubeletSeries), 1.0/4, asFraction)
		targets.target("CPU of kubelet mode / raw mode", ms(costs[kubeletMode].cpu)/ms(costs[raw].cpu), 1.5, asFactor)
		targets.target("CPU that peaks adds / raw mode", ms(sampling)/ms(costs[raw].cpu), 1, asFactor)
		targets.target("CPU with nobody scraping", idleCores, 0.0002, asPercent)
		targets.target("start to first scrape, all containers named", firstScrape.Seconds(), 1, asSeconds)
		targets.print(t)
	})
}

// TestCostOnV2 is emulated, so that only its ratios mean anything.
func TestCostOnV2(t *testing.T) {
	lab.Peer(t)
	lab.Run(t, lab.Node{On: lab.Guest}, func(t *testing.T) {
		c := comparison{pods: setting("LAB_PODS", 110), slowdown: 4, rounds: setting("LAB_ROUNDS", 8)}
		startPlainPods(t, c.pods, c.slowed(900*time.Millisecond))
		raw, _ := c.startNamed(t, "container_exporter")
		tuned, _ := c.startNamed(t, "container_exporter, tuned", fewLabels...)
		peers := c.startCadvisors(t)
		ours, floor := []*subject{raw, tuned}, floorOf(t, raw)
		c.warmUp(t, peers, floor)
		costs := c.scrapeInTurn(t, peers, floor, c.rounds)
		// The exporter's own timers cannot be slowed, so it is scraped at the usual pace. cAdvisor runs on.
		c.slowdown = 1
		c.warmUp(t, ours, floor)
		maps.Copy(costs, c.scrapeInTurn(t, ours, floor, c.rounds))
		costTable(t, append(ours, peers...), costs, floor).print(t)
		cadvisorTargets(raw, tuned, peers, costs).print(t)
	})
}

func costTable(t *testing.T, subjects []*subject, costs map[*subject]*cost, floor *floor) *table {
	t.Helper()
	results := &table{rows: []string{"\tCPU per interval\tanonymous\tkernel\tboth\tscrape\tseries\tgzip\toldest sample"}}
	for _, s := range subjects {
		c, memory := costs[s], "\t\t"
		if c.anonymous > 0 {
			memory = fmt.Sprintf("%.1f MiB\t%.1f MiB\t%.1f MiB", c.anonymous, c.kernel, c.anonymous+c.kernel)
		}
		series, oldest := s.contents(t)
		results.add("%s\t%.1f ms\t%s\t%.1f ms\t%d\t%d kB\t%.0f s", s.name, ms(c.cpu), memory, ms(c.scrape), series, len(s.lastBody)/1000, oldest.Seconds())
	}
	results.add("floor: %d files, opened each time\t%.1f ms", len(floor.paths), ms(floor.openedCPU))
	results.add("floor: the same, held open\t%.1f ms", ms(floor.heldCPU))
	return results
}

// cadvisorTargets is empty if the only peer is the kubelet.
func cadvisorTargets(raw, tuned *subject, peers []*subject, costs map[*subject]*cost) *table {
	targets := newTargets()
	if len(peers) == 2 {
		compare(targets, peers[0].name, costs[raw], costs[peers[0]], 75, 6, 15)
		compare(targets, peers[1].name, costs[tuned], costs[peers[1]], 18, 2.6, 12)
	}
	return targets
}

func compare(targets *table, peer string, ours, theirs *cost, cpuDivisor, memoryDivisor, timeDivisor float64) {
	targets.target("CPU / "+peer, ms(ours.cpu)/ms(theirs.cpu), 1/cpuDivisor, asFraction)
	targets.target("anonymous and kernel memory / "+peer, (ours.anonymous+ours.kernel)/(theirs.anonymous+theirs.kernel), 1/memoryDivisor, asFraction)
	targets.target("time of a scrape / "+peer, ms(ours.scrape)/ms(theirs.scrape), 1/timeDivisor, asFraction)
}
