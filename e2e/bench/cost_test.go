//go:build bench

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// usualInterval is the time from one scrape of a subject to the next.
const usualInterval = 15 * time.Second

// fewLabels, with housekeeping once in an interval, makes cAdvisor as cheap as it gets.
var fewLabels = []string{
	"-store_container_labels=false", "-whitelisted_container_labels",
	"io.kubernetes.container.name,io.kubernetes.pod.name,io.kubernetes.pod.namespace",
}

// cost is what a subject took, for each interval.
type cost struct {
	cpu, scrape       time.Duration
	anonymous, kernel float64
}

// setting returns a number that an environment variable may change.
func setting(name string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, usual)
}

func TestCost(t *testing.T) {
	pods := setting("LAB_PODS", 110)
	lab.Run(t, lab.Node{Pods: pods}, func(t *testing.T) {
		kubelet := &subject{name: "kubelet (whole process)", pid: lab.Kubelet(t).PID(), url: string(lab.KubeletCadvisor)}
		comparison{pods: pods, slowdown: 1, rounds: setting("LAB_ROUNDS", 8), kubelet: kubelet}.run(t)
	})
}

// TestCostOnV2 is emulated, so that only its ratios mean anything.
func TestCostOnV2(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Guest}, func(t *testing.T) {
		c := comparison{pods: setting("LAB_PODS", 110), slowdown: 4, rounds: setting("LAB_ROUNDS", 3)}
		startPlainPods(t, c.pods, c.slowed(900*time.Millisecond))
		c.run(t)
	})
}

// comparison runs the exporter and its peers side by side.
type comparison struct {
	pods, rounds int
	// slowdown stretches the scrapes' and cAdvisor's intervals alike, so that a slow machine is not overloaded.
	slowdown int
	// kubelet is nil in the guest.
	kubelet *subject
}

func (c comparison) slowed(d time.Duration) time.Duration { return d * time.Duration(c.slowdown) }
func (c comparison) interval() time.Duration              { return c.slowed(usualInterval) }

// startPeers returns cAdvisor with its defaults and tuned, or else the kubelet.
func (c comparison) startPeers(t *testing.T) []*subject {
	t.Helper()
	if os.Getenv("PEER") == "" {
		return slices.DeleteFunc([]*subject{c.kubelet}, func(s *subject) bool { return s == nil })
	}
	startPeer := func(name string, housekeeping time.Duration, flags ...string) *subject {
		return start(t, name, lab.Peer(t), append(flags, "-housekeeping_interval="+c.slowed(housekeeping).String(),
			"-max_housekeeping_interval="+c.slowed(time.Minute).String(), "-global_housekeeping_interval="+c.slowed(time.Minute).String(),
			"-storage_duration="+c.slowed(2*time.Minute).String())...)
	}
	return []*subject{startPeer("cAdvisor", time.Second), startPeer("cAdvisor, tuned", usualInterval, fewLabels...)}
}

func (c comparison) run(t *testing.T) {
	targets, results := newTargets(), &table{rows: []string{"\tCPU per scrape\tanonymous\tkernel\tboth\tscrape\tseries\tgzip\toldest sample"}}
	raw, firstScrape := startNamed(t, 2*c.pods)
	tuned := start(t, "container_exporter, tuned", lab.Binary(t), fewLabels...)
	kubeletMode := start(t, "container_exporter, kubelet mode", lab.Binary(t), "--label-mode=kubelet")
	lean := start(t, "the same, lean", lab.Binary(t), "--label-mode=kubelet", "--metrics.allow=lean")
	idle, sampler := start(t, "not scraped", lab.Binary(t)), start(t, "not scraped, with peaks", lab.Binary(t), "--collector.peaks")
	ours, peers := []*subject{raw, tuned, kubeletMode, lean}, c.startPeers(t)
	subjects := slices.Concat(ours, peers)
	for _, s := range append(subjects, idle, sampler) {
		lab.Within(t, c.slowed(lab.Patience), s.tryScrape)
	}

	floor := floorOf(t, raw)
	c.scrapeInTurn(t, subjects, floor, (c.rounds+2)/3) // Heaps reach their size, and the slow figures are first measured.
	idleBefore, samplerBefore, began := idle.cpu(t), sampler.cpu(t), time.Now()
	costs, held, opened := c.scrapeInTurn(t, subjects, floor, c.rounds)
	idleCores := float64(idle.cpu(t)-idleBefore) / float64(time.Since(began))
	sampling := time.Duration((float64(sampler.cpu(t)-samplerBefore)/float64(time.Since(began)) - idleCores) * float64(usualInterval))
	for _, s := range append(subjects[1:], idle, sampler) {
		if s.process != nil {
			s.process.Kill()
		}
	}
	if c.kubelet != nil {
		c.kubelet.scrape(t)
	}
	caused, endpoint := c.inContainerd(t, raw, costs)
	for _, s := range ours {
		costs[s].cpu += caused
	}

	series := map[*subject]int{}
	for _, s := range append(subjects, endpoint) {
		cost, oldest := costs[s], time.Duration(0)
		series[s], oldest = s.contents(t)
		memory := "\t\t"
		if s != endpoint {
			memory = fmt.Sprintf("%.1f MiB\t%.1f MiB\t%.1f MiB", cost.anonymous, cost.kernel, cost.anonymous+cost.kernel)
		}
		results.add("%s\t%.1f ms\t%s\t%.1f ms\t%d\t%d kB\t%.0f s", s.name, ms(cost.cpu), memory, ms(cost.scrape), series[s], len(s.lastBody)/1000, oldest.Seconds())
	}
	results.add("what the group peaks adds in 15 s\t%.1f ms", ms(sampling))
	results.add("of ours, caused in containerd\t%.1f ms", ms(caused))
	results.add("floor: %d files, opened each time\t%.1f ms", len(floor.paths), ms(opened))
	results.add("floor: the same, held open\t%.1f ms", ms(held))
	results.print(t)

	if len(peers) == 2 {
		compare(targets, peers[0].name, costs[raw], costs[peers[0]], 75, 6, 15)
		compare(targets, peers[1].name, costs[tuned], costs[peers[1]], 18, 2.6, 12)
	}
	targets.target("CPU / containerd's endpoint", ms(costs[raw].cpu)/ms(costs[endpoint].cpu), 1, asFraction)
	targets.target("families of containerd's endpoint / ours", float64(endpoint.families(t))/float64(raw.families(t)), 1, asFactor)
	targets.target("CPU of kubelet mode / raw mode", ms(costs[kubeletMode].cpu)/ms(costs[raw].cpu), 1.5, asFactor)
	if c.kubelet != nil {
		all, _ := c.kubelet.contents(t)
		targets.target(fmt.Sprintf("lean series / the kubelet's %d", all), float64(series[lean])/float64(all), 1.0/4, asFraction)
		targets.target("CPU that peaks adds / raw mode", ms(sampling)/ms(costs[raw].cpu), 1, asFactor)
		targets.target("CPU with nobody scraping", idleCores, 0.0002, asPercent)
		targets.target("start to first scrape, all containers named", firstScrape.Seconds(), 1, asSeconds)
	}
	targets.print(t)
}

func compare(targets *table, peer string, ours, theirs *cost, cpuDivisor, memoryDivisor, timeDivisor float64) {
	targets.target("CPU / "+peer, ms(ours.cpu)/ms(theirs.cpu), 1/cpuDivisor, asFraction)
	targets.target("anonymous and kernel memory / "+peer, (ours.anonymous+ours.kernel)/(theirs.anonymous+theirs.kernel), 1/memoryDivisor, asFraction)
	targets.target("time of a scrape / "+peer, ms(ours.scrape)/ms(theirs.scrape), 1/timeDivisor, asFraction)
}

// startNamed starts the exporter, and times it to the first scrape that names every container.
func startNamed(t *testing.T, containers int) (*subject, time.Duration) {
	t.Helper()
	began := time.Now()
	s := start(t, "container_exporter", lab.Binary(t))
	for s.tryScrape() != nil && time.Since(began) < lab.Patience {
		time.Sleep(2 * time.Millisecond)
	}
	lab.Eventually(t, func() error {
		metrics, err := lab.Parse(s.text(t))
		if named := len(metrics.Select("container_health_state", nil)); err != nil || named != containers {
			return errors.Join(fmt.Errorf("%d containers of %d are named", named, containers), err, s.tryScrape())
		}
		return nil
	})
	return s, s.lastAt.Sub(began)
}

// scrapeInTurn gives each subject, and each way to read the floor, its own part of every
// interval. So each finds the processor's caches as cold as a real scrape does.
func (c comparison) scrapeInTurn(t *testing.T, subjects []*subject, floor *floor, rounds int) (costs map[*subject]*cost, held, opened time.Duration) {
	t.Helper()
	costs = map[*subject]*cost{}
	for _, s := range subjects {
		costs[s] = &cost{cpu: -s.cpu(t)}
	}
	began := time.Now()
	turns := time.NewTicker(c.interval() / time.Duration(len(subjects)+2))
	defer turns.Stop()
	for range rounds {
		for _, s := range subjects {
			s.scrape(t)
			<-turns.C
			costs[s].anonymous += s.anonymousMiB(t) / float64(rounds)
			costs[s].kernel += s.kernelMiB(t) / float64(rounds)
		}
		held += floor.readHeld(t) / time.Duration(rounds)
		<-turns.C
		opened += floor.openAndRead(t) / time.Duration(rounds)
		<-turns.C
	}
	if late := time.Since(began) - time.Duration(rounds)*c.interval(); late > c.interval()/10 {
		t.Logf("Slow scrapes made %d rounds %s late, which counts against those that work between scrapes.", rounds, late.Round(time.Second))
	}
	for _, s := range subjects {
		costs[s].cpu = (costs[s].cpu + s.cpu(t)) / time.Duration(rounds)
		costs[s].scrape = s.medianScrape()
	}
	return costs, held, opened
}

// inContainerd returns the CPU that the exporter causes there, and ends it. Then it adds the cost of
// containerd's own endpoint to costs. The kubelet is stopped, as its polling would drown both.
func (c comparison) inContainerd(t *testing.T, exporter *subject, costs map[*subject]*cost) (caused time.Duration, endpoint *subject) {
	t.Helper()
	if c.kubelet != nil {
		check(t, syscall.Kill(c.kubelet.pid, syscall.SIGSTOP))
		defer func() { check(t, syscall.Kill(c.kubelet.pid, syscall.SIGCONT)) }()
	}
	meter := newContainerdMeter(t, c.interval())
	withExporter := meter.perInterval(t, func() { exporter.scrape(t) })
	exporter.process.Kill()
	alone := meter.perInterval(t, func() {})
	endpoint = &subject{name: "containerd's endpoint", url: "http://" + containerdMetrics + "/v1/metrics"}
	scraped := meter.perInterval(t, func() { endpoint.scrape(t) })
	costs[endpoint] = &cost{cpu: scraped - alone, scrape: endpoint.medianScrape()}
	t.Logf("containerd and its shims use %.1f ms in an interval by themselves.", ms(alone))
	return max(withExporter-alone, 0), endpoint
}
