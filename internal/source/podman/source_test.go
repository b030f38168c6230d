package podman

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

var web = idOf(1)

func TestFilesDescribeAContainer(t *testing.T) {
	f := newFake(t)
	f.create(web, "before")
	f.start(web)
	f.rename(web, "web")
	f.setHealth(web, node.Unhealthy)
	f.write(f.storage+"/overlay-images/images.json", `[{"id": "v1"}, {"id": "v2", "names": ["app:1"]}]`)
	run, _ := f.follow(true)
	want := sourcetest.Container{PID: f.lastPID, StartedAt: f.writtenAt(path.Join(runDir, web, "userdata/pidfile"))}
	want.Record = node.Record{
		Runtime: node.Podman, ID: web, Name: "web", Image: "app:1", ImageChanged: true, Env: map[string]string{"app_mode": "fast"},
		Cgroups: []string{f.containers[web].cgroup}, State: node.Running, CreatedAt: f.containers[web].Created,
		Health: node.Unhealthy, FailedChecks: 2, CheckExitCode: 7,
	}
	if f.user.UID != 0 {
		want.Namespace, want.User, want.UID = f.user.UID.String(), f.user.Name, uint32(f.user.UID)
	}
	got := run.Await(t, web, func(c sourcetest.Container) bool { return c.Health != node.NoCheck })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if err := run.Endpoint().Limitation; !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the limitation is %v", err)
	}

	f.setHealth(web, node.Healthy)
	run.Await(t, web, func(c sourcetest.Container) bool { return c.Health == node.Healthy })
	f.exit(web, 3)
	run.AwaitExits(t, web, node.Exit{Code: 3, At: f.writtenAt(exits + "/" + web)})
	f.start(web)
	run.Await(t, web, func(c sourcetest.Container) bool { return c.State == node.Running && c.Restarts == 1 })
}

func TestAnotherUsersMonitorNamesNothing(t *testing.T) {
	f := newFake(t)
	f.conmonUID = f.user.UID + 1
	f.create(web, "web")
	f.start(web)
	if run, _ := f.follow(true); len(run.Containers()) > 0 {
		t.Errorf("got %+v", run.Containers())
	}
}

func TestSocketIsAskedOnlyAfterAChange(t *testing.T) {
	f := newFake(t)
	f.serve()
	run, _ := f.follow(true)
	f.create(web, "web")
	f.start(web)
	run.Await(t, web, sourcetest.In(node.Running))
	for _, c := range run.History(web) {
		if c.State == node.Running && c.Labels["team"] != "blue" {
			t.Errorf("it ran without its labels: %+v", c)
		}
	}
	requests := func() int {
		f.check(run.Reconcile())
		return f.countRequests()
	}
	if first, second := requests(), requests(); first != second {
		t.Errorf("a listing made %d requests", second-first)
	}

	f.stop(web, 143)
	f.remove(web)
	run.AwaitGone(t, web)
	var exit *node.Exit // Whether the socket still had its record depends on who was faster.
	for _, event := range run.Events() {
		if exited, ok := event.(node.RunExited); ok {
			exit = exited.Exit
		}
	}
	if exit == nil || exit.Code != 143 || !exit.Requested {
		t.Errorf("its exit is %+v, want 143 on request", exit)
	}
}

func TestRunBetweenTwoListingsIsFound(t *testing.T) {
	f := newFake(t)
	f.serve()
	f.create(web, "web")
	run, _ := f.follow(false)
	run.Await(t, web, sourcetest.In(node.Created))
	f.check(run.Reconcile())
	f.start(web)
	f.exit(web, 3)
	f.check(run.Reconcile())
	run.Await(t, web, func(c sourcetest.Container) bool { return c.State == node.Exited && c.Exit.Code == 3 })
}

func TestWhatTheSocketFailedToTellIsAskedAgain(t *testing.T) {
	for name, pattern := range map[string]string{"list": "/containers/json", "container": "/containers/{id}/json", "pod": "/pods/{id}/json"} {
		t.Run(name, func(t *testing.T) {
			f, stopped := newFake(t), idOf(2)
			f.serve()
			f.fail(pattern)
			for _, id := range []string{web, stopped} {
				f.create(id, id)
				f.change(id, "init", func(c *fakeContainer) { c.Pod = "1" })
			}
			f.start(web)
			run, _ := f.follow(true)
			run.Await(t, web, sourcetest.In(node.Running))

			f.fail("")
			sourcetest.Eventually(t, func() error {
				for _, id := range []string{web, stopped} {
					if labels := run.Containers()[id].Labels; labels["team"] != "blue" || labels[node.LabelPodmanPod] != "pod-1" {
						return errors.Join(fmt.Errorf("%s has the labels %v", id, labels), run.Reconcile())
					}
				}
				return nil
			})
		})
	}
}

func TestQuadletCountsItsRuns(t *testing.T) {
	f := newFake(t)
	run, _ := f.follow(true)
	for n := range 3 {
		id := idOf(n + 1)
		f.create(id, "systemd-shop")
		f.containers[id].cgroup = f.slice + "/shop.service/libpod-payload-" + id
		f.start(id)
		run.Await(t, id, func(c sourcetest.Container) bool { return c.Unit == "shop.service" && c.Restarts == n })
		if records := run.History(id); records[len(records)-1].Restarts != 0 {
			t.Error("the record counts the unit's runs, which the node does")
		}
		f.exit(id, 1)
		f.remove(id)
		run.AwaitGone(t, id)
	}
}

func TestContainerThatLostItsNameIsDropped(t *testing.T) {
	for name, hasSocket := range map[string]bool{"with the socket": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			if hasSocket {
				f.serve()
			}
			f.create(web, "web")
			f.start(web)
			run, watcher := f.follow(false)
			run.Await(t, web, sourcetest.In(node.Running))
			f.exit(web, 0)
			watcher.Rescan()
			run.AwaitExits(t, web, node.Exit{Watched: hasSocket})
			if hasSocket { // One that stopped before we started has no probe that looks for its removal.
				run, watcher = f.follow(false)
			}
			old := run.Await(t, web, sourcetest.In(node.Exited))

			successor := idOf(2)
			f.remove(web)
			f.create(successor, "web")
			f.start(successor)
			watcher.Rescan()
			run.Await(t, successor, isWatched)
			f.check(run.Reconcile(old.Key()))
			run.AwaitExactly(t, successor)
		})
	}
}

func TestFollowingEqualsAFreshListing(t *testing.T) {
	sourcetest.CheckUnder(t, []sourcetest.Loss{sourcetest.NoLoss, sourcetest.SilentLoss}, func(t *rapid.T, loss sourcetest.Loss) {
		f, hasSocket := newFake(t), rapid.Bool().Draw(t, "socket")
		if hasSocket {
			f.serve()
		}
		// Only a start, an exit and a health check have an event. The other changes need a listing.
		mayList := loss == sourcetest.SilentLoss
		run, watcher := f.follow(!mayList || rapid.Bool().Draw(t, "events"))
		ids := make([]string, 2)
		for step := range rapid.IntRange(1, 30).Draw(t, "steps") {
			id := &ids[rapid.IntRange(0, len(ids)-1).Draw(t, "container")]
			actions := sourcetest.Actions{}
			switch c := f.containers[*id]; {
			case c == nil:
				*id = idOf(step + 1)
				actions["a create"] = func() { f.create(*id, fmt.Sprint("c", step)) }
			case c.State.Status == "running":
				actions["an exit"] = func() { f.exit(*id, rapid.SampledFrom([]int{0, 3}).Draw(t, "code")) }
				actions["health"] = func() { f.setHealth(*id, node.Unhealthy) }
				actions["rename"] = func() { f.rename(*id, fmt.Sprint("renamed", step)) }
			default:
				actions["a start"] = func() { f.start(*id) }
				actions["remove"] = func() { f.remove(*id) }
			}
			actions["set the clock"] = func() { f.clockError = rapid.SampledFrom(clockErrors).Draw(t, "error") }
			if mayList {
				actions["list"] = func() {
					watcher.Rescan()
					run.ListAgain(t)
				}
			} else {
				delete(actions, "rename")
				delete(actions, "remove")
			}
			actions.DoOne(t)
		}
		if mayList {
			watcher.Rescan()
		}
		fresh, _ := f.follow(false)
		run.AwaitSameAs(t, fresh, loss, func(c *sourcetest.Container) bool {
			keepPresent(c)
			return c.State == node.Running || hasSocket && (c.State == node.Exited || mayList)
		})
		for id, c := range f.containers {
			if told, starts := countRuns(run, id), f.countStarts(id); told > starts {
				t.Fatalf("%s started %d times, and has %d runs", id, starts, told)
			}
			if hasSocket && c.State.Status == "exited" {
				run.Await(t, id, func(got sourcetest.Container) bool { return got.Exit != nil && got.Exit.Code == c.State.ExitCode })
			}
		}
	})
}

// keepPresent clears what only one who watched can know.
func keepPresent(c *sourcetest.Container) {
	c.Restarts, c.StartedAt, c.Exit = 0, time.Time{}, nil
	if c.State != node.Running {
		*c = sourcetest.Container{Record: node.Record{Name: c.Name, Image: c.Image, Labels: c.Labels, State: c.State}}
	}
}
