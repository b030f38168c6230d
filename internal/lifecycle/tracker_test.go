package lifecycle

import (
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

// cause is what really ended a run.
type cause string

const (
	byItself  cause = "itself"
	byOOM     cause = "an OOM kill"
	byRequest cause = "a request"
)

// realRun is the truth about one run. It is also its cgroup, which a timer of the tracker's reads.
type realRun struct {
	id      uint64
	created time.Time
	kills   atomic.Uint64
	cpu     atomic.Uint64
	peak    atomic.Uint64
	cause   cause
	exit    *node.Exit
	removed atomic.Bool
	// busy is true while other processes outlive the main one.
	busy atomic.Bool
	wake func()
	// killsBelow has the counts of the sub-cgroups that exist.
	killsBelow atomic.Pointer[map[string]uint64]
}

func (*realRun) Path() string         { return "/web" }
func (r *realRun) ID() uint64         { return r.id }
func (r *realRun) Created() time.Time { return r.created }
func (*realRun) EventsFile() string   { return "" }

func (r *realRun) Read() cgroupfs.Usage {
	if r.removed.Load() {
		return cgroupfs.Usage{}
	}
	usage := cgroupfs.Usage{CPU: cgroupfs.Known(r.cpu.Load()), PeakMemory: cgroupfs.Known(r.peak.Load()), OOMKills: cgroupfs.Known(r.kills.Load()), HasProcesses: r.busy.Load()}
	if below := r.killsBelow.Load(); below != nil {
		usage.OOMKillsBelow = *below
	}
	return usage
}

// feed is one runtime's records on their way to the tracker.
type feed struct {
	twin            bool
	record          node.Container
	queue           []*node.Container
	delivered       *node.Container
	isStopsRecorded bool
}

// world is one container on a machine. It is the tracker's [Kernel].
type world struct {
	runs    []*realRun
	feeds   []*feed
	canWake bool
	tracker *Tracker
	// doubts has the times at which the tracker had the runtime asked.
	doubts chan time.Time
}

func newWorld(canWake bool, runtimes ...node.Runtime) *world {
	const moreThanAnyTestCauses = 1000
	w := &world{canWake: canWake, doubts: make(chan time.Time, moreThanAnyTestCauses)}
	for i, runtime := range runtimes {
		w.feeds = append(w.feeds, &feed{twin: i > 0, isStopsRecorded: runtime == node.Docker,
			record: node.Container{Runtime: runtime, ID: "web", Cgroups: []string{"/web"}}})
	}
	w.tracker = NewTracker(w, w.doubt)
	return w
}

func (w *world) doubt(node.Key) { w.doubts <- time.Now() }

func (w *world) last() *realRun { return w.runs[len(w.runs)-1] }

func (w *world) isRunning() bool { return len(w.runs) > 0 && w.last().exit == nil }

func (w *world) Find(*node.Container) Cgroup {
	if len(w.runs) == 0 || w.last().removed.Load() {
		return nil
	}
	return w.last()
}

func (w *world) Watch(cgroup Cgroup, pid int, exited func()) (stop func()) {
	r := w.runs[cgroup.ID()-1]
	if !w.canWake || uint64(pid) != r.id || r.exit != nil {
		return nil
	}
	r.wake = exited
	return func() { r.wake = nil }
}

func (w *world) publish(change func(*feed, *node.Container)) {
	for _, f := range w.feeds {
		change(f, &f.record)
		f.queue = append(f.queue, new(f.record))
	}
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	if w.isRunning() {
		w.last().cpu.Add(uint64(d))
	}
}

func (w *world) start() {
	if len(w.runs) > 0 {
		w.last().removed.Store(true)
		w.pass(2 * time.Second)
	}
	w.runs = append(w.runs, &realRun{id: uint64(len(w.runs) + 1), created: time.Now()})
	w.publish(func(_ *feed, c *node.Container) { c.State, c.PID = node.Running, len(w.runs) })
	w.pass(time.Millisecond)
}

// kill is an OOM kill of some process, which the runtime may fail to report.
func (w *world) kill(reported bool) {
	w.last().kills.Add(1)
	if reported {
		w.reportKill()
	}
}

func (w *world) reportKill() {
	w.publish(func(_ *feed, c *node.Container) { c.OOMAt = time.Now() })
}

// exitTakes keeps an exit apart from what came before it.
const exitTakes = time.Millisecond

func (w *world) exit(why cause, code int) {
	w.pass(exitTakes)
	r := w.last()
	r.cause, r.exit = why, &node.Exit{Code: code, At: time.Now(), StartedAt: r.created}
	w.publish(func(f *feed, c *node.Container) {
		exit := *r.exit
		exit.OOMKilled = c.OOMAt.After(r.created)
		exit.Watched, exit.Requested = f.isStopsRecorded, f.isStopsRecorded && why == byRequest
		c.State, c.PID, c.Exit = node.Exited, 0, &exit
	})
}

func (w *world) wake() {
	for _, r := range w.runs {
		if wake := r.wake; wake != nil && r.exit != nil {
			r.wake = nil
			wake()
		}
	}
}

func (w *world) deliver(f *feed, count int) {
	for ; count > 0 && len(f.queue) > 0; count-- {
		w.tracker.Changed(node.Change{Before: f.delivered, After: f.queue[0], Twin: f.twin})
		f.delivered, f.queue = f.queue[0], f.queue[1:]
	}
}

func (w *world) deliverAll() {
	for _, f := range slices.Backward(w.feeds) {
		w.deliver(f, len(f.queue))
	}
}

// lose leaves only what a new listing would give.
func (f *feed) lose() {
	if len(f.queue) == 0 {
		return
	}
	if f.record.Exit != nil && (f.delivered == nil || f.delivered.Exit != f.record.Exit) {
		exit := *f.record.Exit
		exit.Watched, exit.Requested = false, false
		f.record.Exit = &exit
	}
	f.queue = []*node.Container{new(f.record)}
}

func (w *world) restartExporter() {
	w.tracker = NewTracker(w, w.doubt)
	for _, r := range w.runs {
		r.wake = nil
	}
	for _, f := range w.feeds {
		if f.delivered = nil; len(w.runs) > 0 {
			f.queue = []*node.Container{nil}
			f.lose()
		}
	}
}

func (w *world) verdict() (Reason, *Run) {
	c := w.feeds[0].delivered
	r := w.tracker.View().OfExit(c)
	return reasonOf(c, c.Exit, r), r
}

func (w *world) check(t *rapid.T) {
	var counted, happened uint64
	for _, r := range w.runs {
		happened += r.kills.Load()
	}
	for _, run := range w.tracker.View().runs[keyOf(&w.feeds[0].record, false)] {
		kills, _ := run.Kills().Get()
		if counted += kills; run.Exit == nil {
			continue
		}
		truth := w.runs[slices.IndexFunc(w.runs, func(r *realRun) bool { return r.exit != nil && r.exit.At.Equal(run.Exit.At) })]
		reason := reasonOf(run.Container, run.Exit, run)
		isRight := map[Reason]bool{
			OOMKilled: truth.kills.Load() > 0 && run.Exit.Killed(),
			Stopped:   truth.cause == byRequest,
			Completed: run.Exit.Code == 0,
			Error:     truth.cause == byItself && run.Exit.Code != 0,
			Unknown:   run.Exit.Code > 128,
		}
		if cpu, ok := run.Final.CPU.Get(); !isRight[reason] || ok && cpu != truth.cpu.Load() {
			t.Fatalf("run %+v reads as %s with %d kills: %+v", truth, reason, kills, run)
		}
	}
	if counted > happened {
		t.Fatalf("%d kills are counted, of %d", counted, happened)
	}
}

func TestNoVerdictWithoutEvidence(t *testing.T) {
	setups := [][]node.Runtime{{node.Docker, node.Containerd}, {node.Docker}, {node.Containerd}}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(rapid.Bool().Draw(t, "pidfd"), rapid.SampledFrom(setups).Draw(t, "runtimes")...)
			for range rapid.IntRange(20, 200).Draw(t, "steps") {
				f := rapid.SampledFrom(w.feeds).Draw(t, "feed")
				actions := map[string]func(){
					"deliver one": func() { w.deliver(f, 1) }, "deliver all": w.deliverAll, "wake": w.wake,
					"lose events": f.lose, "restart the exporter": w.restartExporter,
					"wait": func() {
						w.pass(rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, 15 * time.Second}).Draw(t, "time"))
					},
				}
				if w.isRunning() {
					actions["kill a child"] = func() { w.kill(rapid.Bool().Draw(t, "reported")) }
					actions["kill"] = func() { w.kill(rapid.Bool().Draw(t, "reported")); w.exit(byOOM, 137) }
					actions["exit"] = func() { w.exit(byItself, rapid.SampledFrom([]int{137, 0, 3, 143}).Draw(t, "code")) }
					actions["stop"] = func() { w.exit(byRequest, rapid.SampledFrom([]int{137, 143}).Draw(t, "code")) }
				} else if actions["begin"] = w.start; len(w.runs) > 0 {
					actions["clean up"] = func() { w.last().removed.Store(true) }
				}
				actions[rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action")]()
				w.check(t)
			}
			time.Sleep(rereadDelay)
		})
	})
}

func TestVerdicts(t *testing.T) {
	after := func(d time.Duration) func(*world) {
		return func(w *world) { w.kill(true); w.deliverAll(); w.pass(d); w.exit(byItself, 137); w.wake() }
	}
	for name, test := range map[string]struct {
		story               func(*world)
		want, afterARestart Reason
		kills               uint64
	}{
		"exit 137":                        {func(w *world) { w.exit(byItself, 137); w.wake() }, Error, Unknown, 0},
		"exit 137, read too late":         {func(w *world) { w.exit(byItself, 137) }, Unknown, Unknown, 0},
		"exit 143":                        {func(w *world) { w.exit(byItself, 143) }, Error, Unknown, 0},
		"a kill that only we saw":         {func(w *world) { w.kill(false); w.exit(byOOM, 137); w.wake() }, OOMKilled, Unknown, 1},
		"a kill that only Docker saw":     {func(w *world) { w.kill(true); w.exit(byOOM, 137) }, OOMKilled, OOMKilled, 1},
		"a kill that nobody saw":          {func(w *world) { w.kill(false); w.exit(byOOM, 137) }, Unknown, Unknown, 0},
		"a shell passes its child's on":   {after(100 * time.Millisecond), OOMKilled, OOMKilled, 1},
		"a child's, 5 s before":           {after(5 * time.Second), Unknown, Unknown, 1},
		"a child's, a minute before":      {after(time.Minute), Error, Unknown, 1},
		"a child's, while we were paused": {func(w *world) { w.kill(true); w.pass(6 * time.Second); w.exit(byItself, 137); w.wake() }, Unknown, Unknown, 1},
		"a child's, and then exit 3":      {func(w *world) { w.kill(true); w.exit(byItself, 3); w.wake() }, Error, Error, 1},
		"a child's, and then its own": {func(w *world) {
			w.kill(true)
			w.deliverAll()
			w.pass(time.Minute)
			w.kill(true)
			w.exit(byOOM, 137)
		}, OOMKilled, OOMKilled, 2},
		"the event of another's kill": {func(w *world) {
			w.reportKill()
			w.pass(2 * time.Second)
			w.exit(byItself, 137)
			w.wake()
		}, Error, Unknown, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(true, node.Docker, node.Containerd)
				w.start()
				w.deliverAll()
				w.pass(time.Hour)
				test.story(w)
				w.last().removed.Store(true)
				w.deliverAll()
				if reason, run := w.verdict(); reason != test.want || run.Kills() != cgroupfs.Known(test.kills) {
					t.Errorf("got %s with the count %v, want %s with %d", reason, run.Kills(), test.want, test.kills)
				}
				w.pass(time.Minute)
				w.restartExporter()
				w.deliverAll()
				if reason, _ := w.verdict(); reason != test.afterARestart {
					t.Errorf("after a restart of the exporter: got %s, want %s", reason, test.afterARestart)
				}
				time.Sleep(rereadDelay)
			})
		})
	}
}

func TestCostWaitsForTheLastProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true, node.Containerd)
		w.start()
		w.deliverAll()
		w.exit(byItself, 0)
		w.last().busy.Store(true)
		w.wake()
		w.last().busy.Store(false)
		w.last().cpu.Store(7e9)
		w.deliverAll()
		if _, run := w.verdict(); run.Final.CPU != cgroupfs.Known(7e9) {
			t.Errorf("got %+v", run.Final)
		}
	})
}

func TestRuntimesFlagAloneNeedsOOMGroup(t *testing.T) {
	exit := &node.Exit{Code: 137, At: time.Now(), StartedAt: time.Now().Add(-time.Hour), OOMKilled: true}
	for oomGroup, want := range map[bool]Reason{false: Unknown, true: OOMKilled} {
		c := &node.Container{Labels: map[string]string{node.LabelPodName: "web"}, OOMGroup: oomGroup}
		if got := reasonOf(c, exit, nil); got != want {
			t.Errorf("with memory.oom.group %v: got %s", oomGroup, got)
		}
	}
}

func TestKillOfAWholeGroupCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true, node.Containerd)
		w.feeds[0].record.OOMGroup = true
		w.start()
		w.deliverAll()
		w.last().kills.Store(2)
		w.exit(byOOM, 137)
		w.deliverAll()
		if reason, run := w.verdict(); reason != OOMKilled || w.tracker.Reread(run) != cgroupfs.Known(1) {
			t.Errorf("got %s with the count %v", reason, run.Kills())
		}
	})
}

func TestOnlyTheLastExitIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true, node.Containerd)
		for range 3 {
			w.start()
			w.deliverAll()
			w.exit(byItself, 1)
			w.deliverAll()
		}
		before := len(w.tracker.View().Ended())
		w.pass(node.Afterlife + 2*time.Minute)
		if after := len(w.tracker.View().Ended()); before != 3 || after != 1 {
			t.Errorf("%d runs are known, and later %d", before, after)
		}
		w.tracker.Changed(node.Change{Before: w.feeds[0].delivered})
		w.pass(time.Second)
		if w.tracker.View(); len(w.tracker.containers) > 0 || slices.ContainsFunc(w.runs, func(r *realRun) bool { return r.wake != nil }) {
			t.Error("a removed container is still known or watched")
		}
	})
}
