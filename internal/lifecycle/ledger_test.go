package lifecycle

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/inventory"
)

// world is a kernel with containers under one parent, and a runtime that tells what it is told to.
type world struct {
	ledger  *Ledger
	records map[string]*inventory.Container
	pids    int

	mu      sync.Mutex
	v2      bool
	counts  map[string]uint64
	removed uint64
	total   uint64
}

func (w *world) OOMKills(cgroup string) cgroupfs.Value {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n, ok := w.counts[cgroup]; ok {
		return cgroupfs.Known(n)
	}
	return cgroupfs.Value{}
}

func (w *world) OOMKillsOfRemoved(string) cgroupfs.Value {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.v2 {
		return cgroupfs.Value{}
	}
	return cgroupfs.Known(w.removed)
}

func (w *world) MachineOOMKills() (uint64, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.total, true
}

func (w *world) kill(name string, n uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts["/p/"+name] += n
	w.total += n
}

func (w *world) removeCgroup(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removed += w.counts["/p/"+name]
	delete(w.counts, "/p/"+name)
}

func (w *world) tell(name string, change func(*inventory.Container)) {
	time.Sleep(time.Millisecond)
	before := w.records[name]
	after := inventory.Container{Runtime: inventory.Docker, ID: name, Cgroups: []string{"/p/" + name}}
	if before != nil {
		after = *before
	}
	change(&after)
	w.records[name] = &after
	w.ledger.Changed(inventory.Change{Before: before, After: &after})
}

func (w *world) start(name string) {
	w.kill(name, 0)
	w.pids++
	w.tell(name, func(c *inventory.Container) { c.State, c.PID = inventory.Running, w.pids })
}

func (w *world) notice(name string) {
	w.tell(name, func(c *inventory.Container) { c.OOMAt = time.Now() })
}

func (w *world) exit(name string, exit inventory.Exit) {
	w.tell(name, func(c *inventory.Container) {
		exit.At = time.Now()
		c.State, c.PID, c.Exit = inventory.Exited, 0, &exit
	})
}

// scrape returns the values of a container's series, of which there should be one.
func (w *world) scrape(name string) (series []cgroupfs.Value) {
	time.Sleep(time.Millisecond)
	now, cgroup := time.Now(), "/p/"+name
	if count := w.OOMKills(cgroup); count.IsKnown() && w.records[name].State == inventory.Running {
		series = append(series, w.ledger.Observe(w.records[name], cgroup, count, now))
		w.ledger.Reckon("/p")
	}
	for _, remains := range w.ledger.AppendRemains(nil, now) {
		if remains.Cgroup == cgroup {
			series = append(series, remains.Kills)
		}
	}
	return series
}

var (
	killed = inventory.Exit{Code: 137}
	byHand = inventory.Exit{Code: 137, Requested: true, OOMKilled: true}
)

// killMain kills a's main process, and tells of it only when the cgroup is gone.
func (w *world) killMain() {
	w.kill("a", 1)
	w.removeCgroup("a")
	w.notice("a")
	w.exit("a", killed)
}

// killChild tells before it kills, as v1 does.
func (w *world) killChild(name string) {
	w.notice(name)
	w.kill(name, 1)
	time.Sleep(time.Minute)
}

var stories = map[string]struct {
	needsV2     bool
	happen      func(*world)
	kills       uint64
	endedByKill bool
}{
	"a child is killed":             {false, func(w *world) { w.killChild("a") }, 1, false},
	"the cgroup is gone at once":    {false, (*world).killMain, 1, true},
	"a child, and later the parent": {false, func(w *world) { w.killChild("a"); w.killMain() }, 2, true},
	"every witness sees it": {false, func(w *world) {
		w.kill("a", 1)
		w.scrape("a")
		w.notice("a")
		w.notice("a")
		w.removeCgroup("a")
		w.exit("a", inventory.Exit{Code: 137, OOMKilled: true})
	}, 1, true},
	"the notice comes after the exit": {false, func(w *world) {
		w.removeCgroup("a")
		w.exit("a", killed)
		w.notice("a")
	}, 1, true},
	"no notice, and the cgroup stays": {false, func(w *world) { w.kill("a", 1); w.exit("a", killed) }, 1, true},
	"no notice, and the parent counts it twice": {true, func(w *world) {
		w.kill("a", 2)
		w.removeCgroup("a")
		w.scrape("b")
		w.exit("a", killed)
	}, 1, true},
	"only the runtime's verdict, after an outage": {false, func(w *world) {
		w.removeCgroup("a")
		w.exit("a", inventory.Exit{Code: 137, OOMKilled: true})
	}, 1, true},
	"a child is killed, and much later it fails": {false, func(w *world) {
		w.killChild("a")
		w.removeCgroup("a")
		w.exit("a", inventory.Exit{Code: 1, OOMKilled: true})
	}, 1, false},
	"killed by hand after its own child": {false, func(w *world) {
		w.killChild("a")
		w.removeCgroup("a")
		w.exit("a", byHand)
	}, 1, false},
	"killed beside a neighbour whose child was": {false, func(w *world) {
		w.killChild("b")
		w.removeCgroup("b")
		w.removeCgroup("a")
		w.exit("a", killed)
	}, 0, false},
	"killed after a neighbour whose cgroup lingered": {false, func(w *world) {
		w.kill("b", 1)
		w.exit("b", killed)
		w.removeCgroup("b")
		w.removeCgroup("a")
		w.exit("a", killed)
	}, 0, false},
	"killed after a service that was no container": {false, func(w *world) {
		w.kill("service", 1)
		w.removeCgroup("service")
		w.scrape("a")
		w.removeCgroup("a")
		w.exit("a", killed)
	}, 0, false},
	"only containerd's notice of a Docker container": {false, func(w *world) {
		w.removeCgroup("a")
		w.ledger.Changed(inventory.Change{Twin: true, After: &inventory.Container{Runtime: inventory.Containerd, ID: "a", OOMAt: time.Now()}})
		w.exit("a", killed)
	}, 1, true},
	"killed before its runtime watches": {false, func(w *world) {
		w.exit("a", inventory.Exit{})
		w.start("a")
		w.kill("a", 1)
		w.removeCgroup("a")
		w.exit("a", killed)
	}, 1, true},
	"killed before its runtime watches, as was one that started just before": {false, func(w *world) {
		w.exit("a", inventory.Exit{})
		w.start("c")
		w.kill("c", 1)
		w.removeCgroup("c")
		w.start("a")
		w.kill("a", 1)
		w.removeCgroup("a")
		w.exit("c", killed)
		w.exit("a", killed)
	}, 1, true},
	"killed before a slow runtime tells of its start": {false, func(w *world) {
		w.tell("a", func(c *inventory.Container) { c.State = inventory.Restarting })
		time.Sleep(youth - time.Second)
		w.kill("a", 1)
		w.removeCgroup("a")
		w.scrape("b")
		w.tell("a", func(c *inventory.Container) { c.State = inventory.Running })
		time.Sleep(youth - time.Second)
		w.exit("a", killed)
	}, 1, true},
	"killed by hand at its start, beside a neighbour's unnoticed kill": {false, func(w *world) {
		w.exit("a", inventory.Exit{})
		w.start("a")
		w.kill("b", 1)
		w.removeCgroup("a")
		w.exit("a", killed)
	}, 0, false},
	"a crash loop": {false, func(w *world) {
		for range 3 {
			w.killMain()
			w.start("a")
		}
	}, 3, true},
}

func newWorld(v2 bool) *world {
	w := &world{v2: v2, records: map[string]*inventory.Container{}, counts: map[string]uint64{}}
	w.ledger = NewLedger(w, func(c *inventory.Container, _ string) string { return c.ID })
	w.start("a")
	w.start("b")
	time.Sleep(time.Hour)
	w.scrape("b")
	return w
}

func TestLedger(t *testing.T) {
	for name, story := range stories {
		for version, v2 := range map[string]bool{"v1": false, "v2": true} {
			if story.needsV2 && !v2 {
				continue
			}
			t.Run(name+"/"+version, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(v2)
					story.happen(w)
					time.Sleep(time.Second)
					if got := w.scrape("a"); len(got) != 1 || got[0] != cgroupfs.Known(story.kills) {
						t.Errorf("its series are %v, want one of %v", got, cgroupfs.Known(story.kills))
					}
					if got := w.ledger.EndedByKill(w.records["a"]); got != story.endedByKill {
						t.Errorf("ended by a kill: %v", got)
					}
				})
			})
		}
	}
}

func TestRemainsExpireAndTheVerdictStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true)
		w.killMain()
		time.Sleep(inventory.Afterlife)
		if got := w.scrape("a"); len(got) != 0 || !w.ledger.EndedByKill(w.records["a"]) {
			t.Errorf("its series are %v", got)
		}
		w.ledger.Changed(inventory.Change{Before: w.records["a"]})
		if len(w.ledger.last)+len(w.ledger.ended) != 0 {
			t.Error("a removed container is remembered")
		}
	})
}

func TestDockerTakesOverFromContainerd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true)
		standIn := &inventory.Container{
			Runtime: inventory.Containerd, Namespace: inventory.DockerNamespace, ID: "c", Cgroups: []string{"/p/c"}, State: inventory.Running,
		}
		w.ledger.Changed(inventory.Change{After: standIn})
		w.ledger.Observe(standIn, "/p/c", cgroupfs.Known(0), time.Now())
		w.start("c")
		if got := w.scrape("c"); len(got) != 1 {
			t.Errorf("it has %d series, want only that under Docker's name", len(got))
		}
	})
}
