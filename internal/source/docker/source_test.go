package docker

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/mount"
	"pgregory.net/rapid"

	"container_exporter/internal/source/sourcetest"
	"container_exporter/inventory"
)

func TestFollowingEqualsAFreshListing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFake(t)
		var run *sourcetest.Run
		ids := make([]string, 3)
		steps := rapid.IntRange(1, 80).Draw(t, "steps")
		begin := rapid.IntRange(0, steps-1).Draw(t, "begin")
		for step := range steps {
			if step == begin {
				run = f.follow(t)
			}
			id := &ids[rapid.IntRange(0, len(ids)-1).Draw(t, "container")]
			if f.containers[*id] == nil {
				*id = fmt.Sprint("c", step) // Docker never uses an id again.
			}
			actions := f.possibleActions(t, *id)
			actions[rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action")]()
		}
		f.events.Release(nil)
		run.AwaitSameAs(t, f.follow(t), func(c *inventory.Container) {
			if c.State == inventory.Running {
				c.Exit = nil
			} else if c.Exit != nil {
				c.Exit = &inventory.Exit{Code: c.Exit.Code, OOMKilled: c.Exit.OOMKilled}
			}
			c.OOMAt = time.Time{}
		})
	})
}

// possibleActions names them so that rapid, which prefers the first, moves a container on.
func (f *fake) possibleActions(t *rapid.T, id string) map[string]func() {
	actions := map[string]func(){
		"hold events":           f.events.Hold,
		"release events":        func() { f.events.Release(nil) },
		"lose events and break": f.events.Cut,
		"move tag":              func() { f.tag(rapid.SampledFrom([]string{"v1", "v2", ""}).Draw(t, "image")) },
	}
	c := f.containers[id]
	if c == nil {
		actions["a create"] = func() { f.create(id) }
		return actions
	}
	actions["rename"] = func() { f.rename(id, id+rapid.SampledFrom([]string{"-old", "-new"}).Draw(t, "name")) }
	if c.State.Status != container.StateRunning {
		actions["a start"] = func() { f.start(id) }
		actions["destroy"] = func() { f.destroy(id) }
		return actions
	}
	actions["an exit"] = func() {
		f.die(id, rapid.SampledFrom([]int{0, 3, 137}).Draw(t, "code"), rapid.Bool().Draw(t, "restart"))
	}
	actions["kill"] = func() { f.kill(id, syscall.SIGTERM) }
	actions["oom"] = func() { f.oom(id) }
	actions["health"] = func() {
		f.setHealth(id, rapid.SampledFrom([]container.HealthStatus{container.Healthy, container.Unhealthy}).Draw(t, "health"))
	}
	return actions
}

func TestListingDescribesAContainer(t *testing.T) {
	f := newFake(t)
	f.create("web")
	f.start("web")
	f.die("web", 1, true)
	f.start("web")
	f.setHealth("web", container.Unhealthy)
	f.tag("v2")
	c := f.containers["web"]
	c.HostConfig.CgroupParent, c.HostConfig.CPUShares = "my-apps.slice", 512
	c.HostConfig.Tmpfs = map[string]string{"/cache": "size=1m", "/frozen": "size=1m,ro"}
	c.Mounts = []container.MountPoint{{Type: mount.TypeVolume, Source: "/volumes/a", Destination: "/data", RW: true}, {Source: "/etc", Destination: "/etc"}}

	want := map[string]inventory.Container{"web": {
		Runtime: inventory.Docker, ID: "web", Name: "my-web", Image: appTag, ImageChanged: true,
		Labels: map[string]string{"tier": "front", "restartcount": "1"}, Env: map[string]string{"app_mode": "fast"},
		Cgroups: []string{"/my.slice/my-apps.slice/docker-web.scope", "docker-web.scope", "web"}, PID: 2, CPUShares: 512,
		Volumes: []inventory.Volume{{Destination: "/cache"}, {Source: "/volumes/a", Destination: "/data"}},
		State:   inventory.Running, CreatedAt: parseTime(c.Created), StartedAt: parseTime(c.State.StartedAt),
		Restarts: 1, Health: inventory.Unhealthy, FailedChecks: 4, CheckExitCode: 7,
	}}
	if diff := cmp.Diff(want, f.follow(t).Containers()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAHungInspectHoldsUpNothing(t *testing.T) {
	f := newFake(t)
	f.do(func() { f.hung["stuck"] = true })
	for _, id := range []string{"stuck", "web"} {
		f.create(id)
		f.start(id)
	}
	run := f.follow(t)
	if c := run.Containers()["stuck"]; c.Name != "my-stuck" || c.State != inventory.Running || c.Labels["tier"] != "front" {
		t.Errorf("it is listed as %+v", c)
	}
	f.rename("web", "renamed")
	run.Await(t, "web", func(c inventory.Container) bool { return c.Name == "renamed" })
	f.oom("stuck")
	run.AwaitExits(t, "stuck", inventory.Exit{Code: 137, At: f.die("stuck", 137, false), OOMKilled: true, Watched: true})
}

func TestHealthChecksCostNoInspect(t *testing.T) {
	f := newFake(t)
	f.create("web")
	f.start("web")
	run := f.follow(t)
	for _, action := range []events.Action{"exec_create: true", "exec_start: true", events.ActionExecDie} {
		f.act("web", action, map[string]string{"exitCode": "1"}, nil)
	}
	f.oom("web") // Its arrival shows that the stream has come this far.
	run.Await(t, "web", func(c inventory.Container) bool { return !c.OOMAt.IsZero() && c.Exit == nil })
	f.do(func() {
		if f.inspects != 1 {
			t.Errorf("%d inspects", f.inspects)
		}
	})
}

func TestOverTCP(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := newFake(t)
	f.serve(t, listener)
	run := f.follow(t)
	f.create("web")
	run.Await(t, "web", sourcetest.In(inventory.Created))
}
