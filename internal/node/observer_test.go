package node_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/host/oomlog"
	"container_exporter/internal/node"
)

// machine is a cgroup v2 tree in a temporary folder, and a node with Docker that observes it.
type machine struct {
	testing.TB
	root     string
	cgroups  *cgroupfs.FS
	tree     *cgroupfs.Tree
	node     *node.Node
	observer *node.Observer
	docker   *node.Feed

	watchCalls int
}

var (
	webID     = strings.Repeat("a", 64)
	webCgroup = "/docker/" + webID
)

func newMachine(tb testing.TB) *machine {
	tb.Helper()
	m := &machine{TB: tb, root: tb.TempDir()}
	m.write("/", "cgroup.controllers", "cpu memory\n")
	var err error
	m.cgroups, err = cgroupfs.Open(m.root)
	m.check(err)
	m.tree = m.cgroups.NewTree(0)
	tb.Cleanup(m.tree.Close)
	m.node = node.New(node.Config{Logger: slog.New(slog.DiscardHandler), Kernel: m, ReadsRuns: true})
	m.observer = m.node.NewObserver(m.cgroups, func(g *node.Cgroup) cgroupfs.Value { return m.cgroups.OOMKills(g.Path()) })
	m.docker = listedFeed(m.node, node.Docker)
	return m
}

func onMachine(t *testing.T, story func(*testing.T, *machine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t)
		time.Sleep(time.Second)
		story(t, m)
	})
}

func (m *machine) Find(record *node.Record, _ int) node.CgroupHandle {
	if handle := m.cgroups.Handle(record.Cgroups[0]); handle != nil {
		return handle
	}
	return nil
}

func (*machine) Kills() oomlog.Report { return oomlog.Report{Until: time.Now()} }

func (m *machine) Watch(node.CgroupHandle, int, host.ExitFunc) (stop func()) {
	m.watchCalls++
	return nil
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(cgroup, name, content string) {
	m.Helper()
	m.check(os.MkdirAll(filepath.Join(m.root, cgroup), 0o755))
	m.check(os.WriteFile(filepath.Join(m.root, cgroup, name), []byte(content), 0o644))
}

// create makes a cgroup that has a process.
func (m *machine) create(cgroup string) {
	m.Helper()
	m.write(cgroup, "cgroup.procs", "7\n")
	m.write(cgroup, "cgroup.events", "populated 1\n")
	m.write(cgroup, "memory.events", "oom_kill 0\n")
	m.check(os.Chtimes(filepath.Join(m.root, cgroup), time.Now(), time.Now()))
}

func (m *machine) empty(cgroup string) {
	m.Helper()
	m.write(cgroup, "cgroup.procs", "")
	m.write(cgroup, "cgroup.events", "populated 0\n")
}

// remove keeps the folder elsewhere, so that no later cgroup has its inode.
func (m *machine) remove(cgroup string) {
	m.Helper()
	m.check(os.Rename(filepath.Join(m.root, cgroup), filepath.Join(m.TempDir(), "removed")))
}

func (m *machine) walk() []*cgroupfs.Cgroup {
	m.Helper()
	walked, err := m.tree.Walk()
	m.check(err)
	return slices.Clone(walked)
}

func (m *machine) scrape() node.Observation { return m.observer.Observe(m.walk()) }

func (m *machine) observe(cgroup string) *node.Cgroup {
	m.Helper()
	all := m.scrape().Cgroups
	i := slices.IndexFunc(all, func(g *node.Cgroup) bool { return g.Path() == cgroup })
	if i < 0 {
		m.Fatalf("%s was not observed", cgroup)
	}
	return all[i]
}

func (m *machine) startWeb() *node.Record {
	web := named(webID, "web")
	m.create(webCgroup)
	m.docker.Send(running(web)...)
	return web
}

// expectAsked has Docker list, after it has checked what was asked of it.
func (m *machine) expectAsked(when string, want node.Demand, doubted ...string) {
	m.Helper()
	demand, _ := m.docker.Demand()
	var ids []string
	for _, key := range m.docker.BeginListing() {
		ids = append(ids, key.ID)
	}
	m.docker.Send(node.Listed{})
	if demand != want || !slices.Equal(ids, doubted) {
		m.Errorf("%s: the demand is %d for %q, want %d for %q", when, demand, ids, want, doubted)
	}
}

func TestNamelessCgroupIsHeldBack(t *testing.T) {
	list := func(m *machine) { m.expectAsked("for its name", node.Urgent) }
	listBesideAUser := func(m *machine) {
		list(m)
		m.node.AddFeed(node.Endpoint{User: "ann", CgroupRoot: "/ann"})
	}
	for name, test := range map[string]struct {
		meanwhile func(*machine)
		heldFor   time.Duration
	}{
		"Docker lists":           {list, 5 * time.Second},
		"Docker hangs":           {func(m *machine) { m.docker.BeginListing() }, 2 * time.Minute},
		"an older listing ends":  {func(m *machine) { m.docker.Send(node.Listed{}) }, 2 * time.Minute},
		"Docker times out":       {func(m *machine) { m.docker.Send(node.Failed{Err: context.DeadlineExceeded}) }, 2 * time.Minute},
		"Docker goes down":       {func(m *machine) { m.docker.Send(node.Failed{Err: errGone}) }, 0},
		"Docker names it":        {func(m *machine) { m.docker.Send(running(named(webID, "web"))...) }, 0},
		"it has yet to start":    {func(m *machine) { m.docker.Send(inState(named(webID, "web"), node.Created)) }, 2 * time.Minute},
		"a user's runtime hangs": {listBesideAUser, 5 * time.Second},
	} {
		onMachine(t, func(t *testing.T, m *machine) {
			m.create(webCgroup)
			if !m.observe(webCgroup).Withheld {
				t.Errorf("%s: it is served at once", name)
			}
			test.meanwhile(m)
			if test.heldFor > 0 {
				time.Sleep(test.heldFor - 1)
				if !m.observe(webCgroup).Withheld || m.scrape().Nameless != 0 {
					t.Errorf("%s: it is served before %v", name, test.heldFor)
				}
				time.Sleep(time.Nanosecond)
			}
			if m.observe(webCgroup).Withheld {
				t.Errorf("%s: it is not served after %v", name, test.heldFor)
			}
		})
	}
}

func TestFirstGuestIsHeldBackForItsSourceToStart(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		const guest = "/lxc.payload.web"
		m.create(guest)
		time.Sleep(time.Minute)
		m.docker.BeginListing()
		m.docker.Send(node.Listed{})
		if !m.observe(guest).Withheld || len(m.node.Nameless()) != 1 {
			t.Error("it is served without a name, or no runtime is searched for")
		}
		time.Sleep(5 * time.Second)
		if m.observe(guest).Withheld {
			t.Error("it is still held back, though no source has come")
		}
	})
}

func TestNamelessCgroupIsCountedAndAskedAboutOnce(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.create("/system.slice/cron.service")
		if m.observe("/system.slice/cron.service").Withheld || len(m.node.Nameless()) != 0 {
			t.Error("a unit's cgroup waits for a name")
		}
		m.expectAsked("after a scrape", node.Routine)
		m.expectAsked("with no scrape", node.NoDemand)

		m.create(webCgroup)
		m.scrape()
		m.scrape() // That does not lower the demand.
		m.expectAsked("with a new cgroup", node.Urgent)
		time.Sleep(time.Minute)
		if got := m.scrape().Nameless; got != 1 || len(m.node.Nameless()) != 1 {
			t.Errorf("%d are nameless, and it was signalled %d times", got, len(m.node.Nameless()))
		}
		m.expectAsked("with the same", node.Routine)
		m.empty(webCgroup)
		if got := m.scrape().Nameless; got != 0 {
			t.Errorf("%d are nameless without a process", got)
		}
	})
}

func TestCgroupsInsideAContainerAndOfAPod(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.startWeb()
		inner := webCgroup + "/docker/" + strings.Repeat("b", 64)
		m.create(inner)
		m.create("/kubepods/podu")
		m.docker.Send(inState(attempt("app", "u", "app"), node.Created))
		if g := m.observe(inner); g.Withheld || g.Container != nil || len(m.observe(webCgroup).Below) != 2 {
			t.Errorf("the inner one is %+v", g)
		}
		if g := m.observe("/kubepods/podu"); g.Withheld || g.Pod.Name != "db" {
			t.Errorf("the pod's is %+v", g)
		}
		m.expectAsked("with all named", node.Routine)
	})
}

func TestCgroupThatIsLeftBehindIsWithheld(t *testing.T) {
	for _, wasScraped := range []bool{true, false} {
		onMachine(t, func(t *testing.T, m *machine) {
			web := m.startWeb()
			if wasScraped {
				m.scrape()
			}
			m.docker.Send(exited(web, 0)...) // It still has a process, as in a shared PID namespace.
			for _, events := range [][]node.Event{nil, {removed(web)}, nil} {
				m.docker.Send(events...)
				if g := m.observe(webCgroup); !g.Withheld || g.Container.Name != "web" {
					t.Errorf("got %+v", g)
				}
				m.expectAsked("left behind", node.Routine)
				time.Sleep(4 * time.Minute)
			}
			m.remove(webCgroup)
			m.remove("/docker")
			m.scrape()
			if got := m.observer.Remembered(); got != 1 {
				t.Errorf("%d things are remembered, with only the root left", got)
			}
		})
	}
}

func TestNameOutlastsItsRecord(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		web := m.startWeb()
		m.scrape()
		m.docker.Send(removed(web))
		time.Sleep(time.Minute)
		if g := m.observe(webCgroup); g.Withheld || g.Container.Name != "web" || g.Container.Service != nil {
			t.Errorf("got %+v", g)
		}
	})
}

// An outage of containerd can leave the cgroup of a container that was removed with no word of an exit.
func TestCgroupHasTheNameOfARecordThatNoScrapeSaw(t *testing.T) {
	for _, hasProcess := range []bool{true, false} {
		onMachine(t, func(t *testing.T, m *machine) {
			m.docker.Send(removed(m.startWeb()))
			if !hasProcess {
				m.empty(webCgroup)
			}
			m.scrape()
			time.Sleep(10 * time.Minute)
			if g := m.observe(webCgroup); g.Container == nil || g.Container.Name != "web" || g.Withheld == hasProcess {
				t.Errorf("with a process (%t): got %+v", hasProcess, g)
			}
		})
	}
}

func TestWalkThatIsOlderThanARunDoesNotEndIt(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		walked := m.walk()
		m.startWeb()
		if r := m.observer.Observe(walked).Current()[0].LastRun(); !r.EndedAt.IsZero() {
			t.Errorf("got %+v", r)
		}
	})
}

func TestRunWhoseCgroupIsGoneHasEnded(t *testing.T) {
	for _, isMadeAgain := range []bool{false, true} {
		onMachine(t, func(t *testing.T, m *machine) {
			m.startWeb()
			time.Sleep(time.Minute)
			seenAt := time.Now()
			m.scrape()
			m.docker.Send(node.Failed{Err: errGone})
			time.Sleep(time.Minute)
			m.remove(webCgroup)
			if isMadeAgain {
				m.create(webCgroup)
			}
			if c := m.scrape().Current()[0]; c.State != node.Exited || !c.LastRun().LastSeenAt.Equal(seenAt) {
				t.Errorf("made again %v: it is %s, with %+v", isMadeAgain, c.State, c.LastRun())
			}
		})
	}
}

func TestContainerThatIsGoneDoesNotRunBesideItsSuccessor(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		first := m.startWeb()
		time.Sleep(time.Second)
		m.remove(first.Cgroups[0])
		second := with(first, func(r *node.Record) {
			r.ID = "second"
			r.Cgroups = []string{"/second"}
			r.CreatedAt = time.Now()
		})
		m.create("/second")
		m.docker.Send(running(second)...)
		if got := describeCurrent(m.scrape().Snapshot); got != "second" {
			t.Errorf("got %q", got)
		}
	})
}

func TestScrapeFindsALateCgroupAndASilentKill(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.docker.Send(running(named(webID, "web"))...)
		m.create(webCgroup)
		expectKills(t, m.observe(webCgroup).Run(), 0)
		m.write(webCgroup, "memory.events", "oom_kill 2\n")
		expectKills(t, m.observe(webCgroup).Run(), 2)
		if m.watchCalls != 1 {
			t.Errorf("a watch was tried %d times", m.watchCalls)
		}
	})
}

func TestContradictedRecordIsDoubtedOnce(t *testing.T) {
	for name, contradict := range map[string]func(*machine){
		"it runs, and has no cgroup": func(m *machine) { m.docker.Send(running(named(webID, "web"))...) },
		"it runs, and its cgroup is another": func(m *machine) {
			m.startWeb()
			m.remove(webCgroup)
			m.create(webCgroup)
		},
		"it has exited, and has a new cgroup": func(m *machine) {
			m.docker.Send(exited(named(webID, "web"), 0)...)
			time.Sleep(time.Second)
			m.create(webCgroup)
		},
		"another has its name": func(m *machine) {
			m.docker.Send(exited(named(webID, "web"), 0)...)
			time.Sleep(time.Second)
			m.docker.Send(exited(named("new", "web"), 0)...)
		},
	} {
		onMachine(t, func(_ *testing.T, m *machine) {
			contradict(m)
			m.scrape()
			m.expectAsked(name, node.Urgent, webID)
			m.scrape()
			m.expectAsked(name+", again", node.Routine)
		})
	}
}

func TestEmptyCgroupOfAnEarlierExitIsWithheld(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.docker.Send(exited(named(webID, "web"), 0)...)
		m.create(webCgroup)
		m.empty(webCgroup)
		time.Sleep(time.Hour)
		m.expectAsked("before a scrape", node.NoDemand)
		if !m.observe(webCgroup).Withheld {
			t.Error("it is served")
		}
	})
}

func TestCgroupInANamespaceOfContainerdIsHeldBack(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		containerd := m.node.AddFeed(node.Endpoint{Runtime: node.Containerd})
		expect := func(cgroup string, want bool) {
			t.Helper()
			m.create(cgroup)
			if got := m.observe(cgroup).Withheld; got != want {
				t.Errorf("%s is withheld: %v", cgroup, got)
			}
		}
		expect("/any/first", true)
		expect("/system.slice/cron.service", false)
		containerd.Send(node.Described{Record: &node.Record{Runtime: node.Containerd, Namespace: "shop", ID: "web"}}, node.Listed{})
		expect("/any/second", false)
		expect("/shop/db", true)
	})
}

func TestRunIsLastSeenNoEarlierThanItsLastScrape(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		exit := exited(m.startWeb(), 0)
		time.Sleep(time.Second)
		m.scrape()
		m.docker.Send(exit...)
		if got := m.node.Snapshot().Ended()[0].LastSeenAt; !got.Equal(time.Now()) {
			t.Errorf("it went back by %v", time.Since(got))
		}
	})
}

func TestCgroupIsRootsAndThenOfOneThatRuns(t *testing.T) {
	inNode(t, func(t *testing.T, n *node.Node, f *node.Feed) {
		claim := func(id string) *node.Record {
			time.Sleep(time.Second)
			return with(named(id, id), func(r *node.Record) { r.Cgroups = []string{"/web"} })
		}
		first := claim("first")
		f.Send(running(first)...)
		f.Send(exited(claim("second"), 0)...)
		f.Send(running(with(claim("ann's"), ownedByAnn))...)
		expectIDs(t, "while the first runs", []*node.Container{n.Snapshot().ByCgroup("/web")}, "first")
		f.Send(exited(first, 0)...)
		expectIDs(t, "afterwards", []*node.Container{n.Snapshot().ByCgroup("/web")}, "second")
	})
}

// newBusyMachine has 240 containers that run, and 1,000 that have ended.
func newBusyMachine(b *testing.B) *machine {
	b.Helper()
	const runningCount = 240
	m := newMachine(b)
	for i := range runningCount + node.MaxEnded {
		record := named(fmt.Sprintf("%064x", i), fmt.Sprint("job-", i))
		if i < runningCount {
			m.create(record.Cgroups[0])
			m.docker.Send(running(record)...)
		} else {
			m.docker.Send(ranOnce(record)...)
		}
	}
	return m
}

func BenchmarkSnapshotAfterOneEvent(b *testing.B) {
	m := newBusyMachine(b)
	event := node.Described{Record: m.node.Snapshot().Containers()[0].Record}
	b.ReportAllocs()
	for b.Loop() {
		m.docker.Send(event)
		m.node.Snapshot()
	}
}

func BenchmarkSendOfOneJob(b *testing.B) {
	m := newBusyMachine(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		m.docker.Send(ranOnce(named(fmt.Sprint(i), "job"))...)
		if i%25 == 0 { // Without this, a second's worth of jobs would be far more than 25.
			b.StopTimer()
			m.node.Snapshot()
			b.StartTimer()
		}
	}
}

// BenchmarkObserve leaves out the reading of each cgroup's kills, which a scrape has at hand.
func BenchmarkObserve(b *testing.B) {
	m := newBusyMachine(b)
	observer := m.node.NewObserver(m.cgroups, func(*node.Cgroup) cgroupfs.Value { return cgroupfs.Known(0) })
	walked := m.walk()
	observer.Observe(walked)
	b.ReportAllocs()
	for b.Loop() {
		observer.Observe(walked)
	}
}
