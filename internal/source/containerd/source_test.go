package containerd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containerd/containerd/api/types"
	"github.com/containerd/containerd/api/types/task"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

var web = keyOf("default", "web")

const webName = "default/web"

func fromDaemon(e *types.Envelope) bool { return !strings.HasPrefix(e.GetTopic(), "/tasks/") }

func TestFollowingEqualsAFreshListing(t *testing.T) {
	keys := []node.Key{web, keyOf("default", "db"), keyOf("k8s.io", "web")}
	losses := []sourcetest.Loss{sourcetest.NoLoss, sourcetest.BrokenStream, sourcetest.SilentLoss}
	sourcetest.CheckUnder(t, losses, func(t *rapid.T, loss sourcetest.Loss) {
		f := newFake(t)
		var run *sourcetest.Run
		steps := rapid.IntRange(1, 80).Draw(t, "steps")
		begin := rapid.IntRange(0, steps-1).Draw(t, "begin")
		var lastUnwatchedPID uint32
		wasClockSet := false
		wasRemoved := map[node.Key]bool{}
		for step := range steps {
			if step == begin {
				run = f.follow(t)
				lastUnwatchedPID = f.lastPID
			}
			key := rapid.SampledFrom(keys).Draw(t, "container")
			existed := f.records[key] != nil
			f.possibleActions(t, key, loss).DoOne(t)
			wasRemoved[key] = wasRemoved[key] || existed && f.records[key] == nil
			wasClockSet = wasClockSet || f.clockError != 0
			if run != nil {
				f.awaitSubscriber(t) // Or the fake would keep events for a stream that does not exist yet.
			}
		}
		f.events.Release(nil)
		run.AwaitSameAs(t, f.follow(t), loss, func(c *sourcetest.Container) bool {
			f.clearHistory(c)
			if wasClockSet {
				c.ImageChanged = false // A source that starts later has only timestamps to go by.
			}
			return true
		})
		for _, key := range keys {
			if loss == sourcetest.NoLoss && !wasRemoved[key] {
				f.awaitAllTasksAfter(t, run, key, lastUnwatchedPID)
			}
			// The fake's pids rise. After a silent loss, only the time of an event tells the order.
			pids := pidsOf(runsOf(run, key))
			isExact := slices.IsSorted(pids) && len(slices.Compact(slices.Clone(pids))) == len(pids)
			if loss != sourcetest.SilentLoss && !isExact {
				t.Fatalf("the runs of %v have the pids %v", key, pids)
			}
		}
	})
}

// clearHistory clears what only one who watched can know.
func (f *fake) clearHistory(c *sourcetest.Container) {
	if f.tasks[c.Key()].GetStatus() != task.Status_STOPPED {
		c.Exit = nil
	} else if c.Exit != nil {
		c.Exit = &node.Exit{Code: c.Exit.Code, At: c.Exit.At}
	}
	if f.tasks[c.Key()] == nil && c.State == node.Exited {
		c.State = node.Unknown
	}
	c.Restarts, c.OOMAt = 0, time.Time{}
	if f.lastPID > 0 {
		c.Labels = nil // They are those of its last start.
	}
}

func (f *fake) awaitSubscriber(t sourcetest.T) {
	sourcetest.Eventually(t, func() error {
		if !f.events.Subscribed() {
			return errors.New("the source does not reconnect")
		}
		return nil
	})
}

// awaitAllTasksAfter waits until each task with a higher pid is one run, with its own exit.
func (f *fake) awaitAllTasksAfter(t sourcetest.T, run *sourcetest.Run, key node.Key, pid uint32) {
	var want []toldRun
	for _, process := range f.history[key] {
		if process.GetPid() <= pid {
			continue
		}
		r := toldRun{PID: int(process.GetPid())}
		if process.GetStatus() == task.Status_STOPPED {
			r.Code = new(int(process.GetExitStatus()))
		}
		want = append(want, r)
	}
	sourcetest.Eventually(t, func() error {
		got := slices.DeleteFunc(runsOf(run, key), func(r toldRun) bool { return r.PID <= int(pid) })
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("the runs of %v (-want +got):\n%s", key, diff)
		}
		return nil
	})
}

// possibleActions names them so that rapid, which prefers the first, moves a container on.
func (f *fake) possibleActions(t *rapid.T, key node.Key, loss sourcetest.Loss) sourcetest.Actions {
	image := follow.Image{Namespace: key.Namespace, Name: appTag}
	actions := f.events.Faults(loss)
	actions["release shims' last"] = func() { f.events.Release(fromDaemon) }
	actions["move tag"] = func() { f.tag(image, rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "version")) }
	actions["set the clock"] = func() { f.setClock(rapid.SampledFrom(clockErrors).Draw(t, "error")) }
	if f.records[key] == nil {
		actions["a create"] = func() {
			if f.images[image] == nil {
				f.tag(image, "v1")
			}
			f.create(key)
		}
		return actions
	}
	actions["label"] = func() { f.label(key, rapid.SampledFrom([]string{"front", "back"}).Draw(t, "tier")) }
	actions["untag"] = func() { f.untag(image) }
	switch f.tasks[key].GetStatus() {
	case task.Status_CREATED:
		actions["a start"] = func() { f.startTask(key) }
	case task.Status_RUNNING:
		actions["an exit"] = func() { f.exit(key, rapid.SampledFrom([]uint32{0, 3, 137}).Draw(t, "code")) }
		actions["exec"] = func() { f.exec(key) }
		actions["oom"] = func() { f.oom(key) }
	case task.Status_STOPPED:
		actions["a task's deletion"] = func() { f.deleteTask(key) }
	default:
		actions["a task"] = func() { f.createTask(key) }
		actions["delete"] = func() { f.remove(key) }
	}
	return actions
}

func TestListingDescribesAContainer(t *testing.T) {
	f := newFake(t)
	f.create(web)
	createdAt := f.clock
	f.label(web, "front")
	f.start(web)
	f.create(keyOf("k8s.io", "web"))

	want := map[string]sourcetest.Container{webName: {PID: 1, Record: node.Record{
		Runtime: node.Containerd, Namespace: "default", ID: "web", Name: "web", Image: appTag,
		Labels: map[string]string{"tier": "front"}, Env: map[string]string{"APP_MODE": "fast"},
		Cgroups: []string{"/default/web"}, State: node.Running, CreatedAt: createdAt,
	}}}
	if diff := cmp.Diff(want, f.follow(t, "default").Containers()); diff != "" {
		t.Errorf("one namespace (-want +got):\n%s", diff)
	}
	if c, ok := f.follow(t).Containers()["k8s.io/web"]; !ok || c.State != node.Unknown {
		t.Errorf("of all namespaces, the record with no task is %+v", c)
	}
}

func TestARunKeepsTheLabelsThatItBeganWith(t *testing.T) {
	f := newFake(t)
	f.create(web)
	run := f.follow(t)
	f.events.Hold() // So that the record is read only after the start.
	f.label(web, "first")
	f.start(web)
	f.events.Release(nil)
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Running && c.Labels["tier"] == "first" })
	f.label(web, "second")
	if err := run.Reconcile(); err != nil {
		t.Fatal(err)
	}
	f.exit(web, 1)
	if c := run.Await(t, webName, sourcetest.In(node.Exited)); c.Labels["tier"] != "first" {
		t.Errorf("the first run ended with %v", c.Labels)
	}
	f.deleteTask(web)
	f.start(web)
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.Labels["tier"] == "second" })
}

func TestRestartsAreCountedAcrossReconnects(t *testing.T) {
	f := newFake(t)
	run := f.follow(t)
	f.create(web)
	f.createTask(web)
	run.Await(t, webName, sourcetest.In(node.Created))
	f.startTask(web)
	f.exec(web)
	first := f.exit(web, 3)
	f.deleteTask(web)
	f.start(web)
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Running && c.Restarts == 1 })

	f.events.Hold()
	f.exit(web, 4)
	f.deleteTask(web)
	f.start(web)
	last := f.exit(web, 143)
	f.events.Cut()
	run.Await(t, webName, func(c sourcetest.Container) bool { return c.State == node.Exited && c.Restarts == 2 })
	run.AwaitExits(t, "web", node.Exit{Code: 3, At: first}, node.Exit{Code: 143, At: last})
}

func TestAnInstantContainerShowsItsExit(t *testing.T) {
	for name, early := range map[string]func(*types.Envelope) bool{"in order": nil, "overtaken by the deletion": fromDaemon} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			run := f.follow(t)
			f.events.Hold()
			f.create(web)
			f.start(web)
			if early != nil {
				f.events.Release(nil)
				run.Await(t, webName, sourcetest.In(node.Running))
				f.events.Hold()
			}
			f.do(func() { f.hung["Containers/Get"] = true }) // A read that misses the record waits only a second for the events.
			at := f.exit(web, 3)
			f.deleteTask(web)
			f.remove(web)
			f.events.Release(early)
			run.AwaitExits(t, "web", node.Exit{Code: 3, At: at})
			run.AwaitGone(t, webName)
			if history := run.History("web"); history[len(history)-1].Image != appTag {
				t.Errorf("its last record is %+v", history[len(history)-1])
			}
		})
	}
}

func TestKillsArriveWhileEveryCallHangs(t *testing.T) {
	for _, order := range []string{"oom first", "exit first"} {
		t.Run(order, func(t *testing.T) {
			f := newFake(t)
			f.create(web)
			f.start(web)
			run := f.follow(t)
			f.do(func() { f.hung = map[string]bool{"Containers/Get": true, "Tasks/Get": true, "Images/Get": true} })
			f.label(web, "front")
			if order == "oom first" {
				f.oom(web)
				run.Await(t, webName, func(c sourcetest.Container) bool { return !c.OOMAt.IsZero() })
			}
			at := f.exit(web, 137)
			if order == "exit first" {
				f.oom(web)
			}
			run.AwaitExits(t, "web", node.Exit{Code: 137, At: at, OOMKilled: true})
		})
	}
}

func TestAHungShimDoesNotFailTheListing(t *testing.T) {
	f := newFake(t)
	f.create(web)
	f.start(web)
	f.do(func() { f.hung["Tasks/List"] = true })
	f.follow(t, "default").Await(t, webName, func(c sourcetest.Container) bool { return c.PID == 1 })
}

func TestImageChanged(t *testing.T) {
	changed := func(want bool) func(sourcetest.Container) bool {
		return func(c sourcetest.Container) bool { return c.ImageChanged == want }
	}
	f := newFake(t)
	image := follow.Image{Namespace: "default", Name: appTag}
	f.tag(image, "v1")
	f.create(web)
	run := f.follow(t)
	f.tag(image, "v2")
	run.Await(t, webName, changed(true))
	f.tag(image, "v1")
	run.Await(t, webName, changed(false))
	f.tag(image, "v2")
	run.Await(t, webName, changed(true))
	f.follow(t).Await(t, webName, changed(true)) // So does a source that starts after the move.
	f.untag(image)
	run.Await(t, webName, changed(false))
	f.tag(image, "v1")
	if f.follow(t).Containers()[webName].ImageChanged {
		t.Error("a tag that was set anew to the same image counts as moved")
	}
}

func TestAFailedReadOfAnImageMakesNoRebuildAChange(t *testing.T) {
	f := newFake(t)
	image := follow.Image{Namespace: "default", Name: appTag}
	f.tag(image, "v1")
	f.create(web)
	f.do(func() { f.hung["Content/Read"] = true })
	run := f.follow(t)

	f.do(func() { clear(f.hung) })
	f.events.Hold()
	f.tag(image, "v1")
	f.create(keyOf("default", "db"))
	f.events.Cut()
	run.Await(t, "default/db", func(sourcetest.Container) bool { return true }) // The new listing has come.
	if run.Containers()[webName].ImageChanged {
		t.Error("a new index of the same image counts as a change")
	}
}

func TestFollowNamesAnAbsentSocket(t *testing.T) {
	socket := follow.Socket{Runtime: node.Containerd, Address: t.TempDir() + "/none"}
	if err := New(socket, follow.Options{})(t.Context(), nil, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestPingAsksTheRuntime(t *testing.T) { newFake(t).follow(t).CheckPing(t) }
