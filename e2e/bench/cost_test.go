//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// interval is the time from one scrape of a subject to the next.
const interval = 15 * time.Second

// tuned is the command line of those who have made cAdvisor as cheap as it gets.
var tuned = []string{
	"-housekeeping_interval", "15s", "-store_container_labels=false", "-whitelisted_container_labels",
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

func TestCost(t *testing.T) { measureCost(t, lab.Sandbox, setting("LAB_PODS", 110)) }

// TestCostOnV2 is emulated, so that only its ratios mean anything.
func TestCostOnV2(t *testing.T) { measureCost(t, lab.Guest, setting("LAB_PODS", 6)) }

func measureCost(t *testing.T, place lab.Place, pods int) {
	lab.Run(t, lab.Node{On: place, Pods: pods}, func(t *testing.T) {
		targets := newTargets()
		raw := startNamed(t, 2*pods, targets)
		lean := start(t, "container_exporter, tuned", lab.Binary(t), tuned...)
		kubeletMode := start(t, "container_exporter, kubelet mode", lab.Binary(t), "--label-mode=kubelet")
		idle, sampler := start(t, "not scraped", lab.Binary(t)), start(t, "not scraped, with peaks", lab.Binary(t), "--collector.peaks")
		kubelet := running(t, "kubelet (whole process)", "kubelet", string(lab.KubeletCadvisor))
		containerd := running(t, "containerd (whole process)", "containerd", "http://127.0.0.1:1338/v1/metrics")
		peers := []*subject{kubelet, containerd}
		if os.Getenv("PEER") != "" {
			peers = []*subject{start(t, "cAdvisor", lab.Peer(t)), start(t, "cAdvisor, tuned", lab.Peer(t), tuned...)}
		}
		subjects := append([]*subject{raw, lean, kubeletMode}, peers...)
		for _, s := range append(subjects, idle, sampler) {
			lab.Eventually(t, s.tryScrape)
		}

		floor := floorOf(t, raw)
		scrapeInTurn(t, subjects, floor, 3) // Heaps reach their size, and the slow figures are first measured.
		idleBefore, samplerBefore, began := idle.cpu(t), sampler.cpu(t), time.Now()
		costs, held, opened := scrapeInTurn(t, subjects, floor, setting("LAB_ROUNDS", 8))
		targets.target("CPU with nobody scraping", (idle.cpu(t)-idleBefore).Seconds()/time.Since(began).Seconds(), 0.0002, asPercent)
		sampling := time.Duration(float64(sampler.cpu(t)-samplerBefore-idle.cpu(t)+idleBefore) * float64(interval) / float64(time.Since(began)))
		targets.target("CPU that peaks adds / raw mode", ms(sampling)/ms(costs[raw].cpu), 1, asFactor)
		for _, s := range append(subjects[1:], idle, sampler) {
			if s.process != nil {
				s.process.Kill()
			}
		}
		caused := causedIn(t, containerd, kubelet, raw)

		results := &table{rows: []string{"\tCPU per 15 s\tanonymous\tkernel\tboth\tscrape\tseries\tgzip\toldest sample"}}
		for _, s := range subjects {
			c := costs[s]
			if s == raw || s == lean || s == kubeletMode {
				c.cpu += caused
			}
			series, oldest := s.contents(t)
			results.add("%s\t%.1f ms\t%.1f MiB\t%.1f MiB\t%.1f MiB\t%.1f ms\t%d\t%d kB\t%.0f s", s.name,
				ms(c.cpu), c.anonymous, c.kernel, c.anonymous+c.kernel, ms(c.scrape), series, len(s.lastBody)/1000, oldest.Seconds())
		}
		results.add("what the group peaks adds\t%.1f ms", ms(sampling))
		results.add("of ours, caused in containerd\t%.1f ms", ms(caused))
		results.add("floor: %d files, opened each time\t%.1f ms", len(floor.paths), ms(opened))
		results.add("floor: the same, held open\t%.1f ms", ms(held))
		results.print(t)

		targets.target("CPU of kubelet mode / raw mode", ms(costs[kubeletMode].cpu)/ms(costs[raw].cpu), 1.5, asFactor)
		if os.Getenv("PEER") != "" {
			compare(targets, peers[0].name, costs[raw], costs[peers[0]], 40, 6)
			compare(targets, peers[1].name, costs[lean], costs[peers[1]], 10, 2.6)
		} else {
			for _, peer := range peers {
				targets.add("CPU / %s\t%s\t\t", peer.name, asFraction(ms(costs[raw].cpu)/ms(costs[peer].cpu)))
			}
		}
		targets.print(t)
	})
}

func compare(targets *table, peer string, ours, theirs *cost, cpuDivisor, memoryDivisor float64) {
	targets.target("CPU / "+peer, ms(ours.cpu)/ms(theirs.cpu), 1/cpuDivisor, asFraction)
	targets.target("anonymous and kernel memory / "+peer, (ours.anonymous+ours.kernel)/(theirs.anonymous+theirs.kernel), 1/memoryDivisor, asFraction)
	targets.target("time of a scrape / "+peer, ms(ours.scrape)/ms(theirs.scrape), 1.0/5, asFraction)
}

// startNamed starts the exporter, and times it to its first scrape, which must name every container.
func startNamed(t *testing.T, containers int, targets *table) *subject {
	t.Helper()
	began := time.Now()
	s := start(t, "container_exporter", lab.Binary(t))
	for s.tryScrape() != nil && time.Since(began) < lab.Patience {
		time.Sleep(2 * time.Millisecond)
	}
	took := s.lastAt.Sub(began)
	metrics, err := lab.Parse(s.text(t))
	check(t, err)
	named := len(metrics.Select("container_health_state", nil))
	if named != containers {
		t.Errorf("the first scrape names %d containers of %d", named, containers)
	}
	targets.target(fmt.Sprintf("start to first scrape, %d containers named", named), took.Seconds(), 1, asSeconds)
	return s
}

// scrapeInTurn gives each subject, and each way to read the floor, its own part of every
// interval. So each finds the processor's caches as cold as a real scrape does.
func scrapeInTurn(t *testing.T, subjects []*subject, floor *floor, rounds int) (costs map[*subject]*cost, held, opened time.Duration) {
	t.Helper()
	costs = map[*subject]*cost{}
	for _, s := range subjects {
		costs[s] = &cost{cpu: -s.cpu(t)}
	}
	began := time.Now()
	turns := time.NewTicker(interval / time.Duration(len(subjects)+2))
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
	if late := time.Since(began) - time.Duration(rounds)*interval; late > interval/10 {
		t.Logf("Slow scrapes made %d rounds %s late, which counts against those that work between scrapes.", rounds, late.Round(time.Second))
	}
	for _, s := range subjects {
		costs[s].cpu = (costs[s].cpu + s.cpu(t)) / time.Duration(rounds)
		costs[s].scrape = s.medianScrape()
	}
	return costs, held, opened
}

// causedIn returns the CPU that containerd uses in an interval with the exporter, less that
// without. The kubelet is stopped meanwhile, as its polling would drown the difference.
func causedIn(t *testing.T, containerd, kubelet, exporter *subject) time.Duration {
	t.Helper()
	check(t, syscall.Kill(kubelet.pid, syscall.SIGSTOP))
	defer func() { check(t, syscall.Kill(kubelet.pid, syscall.SIGCONT)) }()
	// These are two minutes, in which containerd collects its garbage once unprompted.
	const rounds = 8
	mean := func(scrape func()) time.Duration {
		before := containerd.cpu(t)
		for range rounds {
			scrape()
			time.Sleep(interval)
		}
		return (containerd.cpu(t) - before) / rounds
	}
	with := mean(func() { exporter.scrape(t) })
	exporter.process.Kill()
	return max(with-mean(func() {}), 0)
}
