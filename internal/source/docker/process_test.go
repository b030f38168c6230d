package docker

import (
	"testing"
	"time"

	"container_exporter/internal/node"
)

func TestCheckProcess(t *testing.T) {
	type inspect struct {
		pid   int
		found presence
	}
	// Inspects are reportTimeout apart, and Docker says "running" in each.
	for name, c := range map[string]struct {
		inspects []inspect
		want     node.State
		settled  bool
	}{
		"it runs":                      {[]inspect{{7, inContainer}, {7, inContainer}, {7, inContainer}}, node.Running, true},
		"Docker may yet report it":     {[]inspect{{7, inContainer}, {7, absent}}, node.Running, false},
		"Docker missed the exit":       {[]inspect{{7, inContainer}, {7, absent}, {7, absent}}, node.Exited, true},
		"its id has gone to another":   {[]inspect{{7, inContainer}, {7, absent}, {7, absent}, {7, unrelated}}, node.Exited, true},
		"it has left its cgroup":       {[]inspect{{7, inContainer}, {7, unrelated}, {7, unrelated}}, node.Running, true},
		"another PID namespace":        {[]inspect{{7, unrelated}, {7, absent}, {7, absent}}, node.Running, true},
		"a user's process is unknown":  {[]inspect{{0, absent}, {0, absent}}, node.Running, true},
		"a later run, never seen":      {[]inspect{{7, inContainer}, {7, absent}, {8, absent}}, node.Running, true},
		"a later run with the same id": {[]inspect{{7, inContainer}, {7, absent}, {7, absent}, {7, inContainer}}, node.Running, true},
	} {
		t.Run(name, func(t *testing.T) {
			var e entry
			var settled bool
			began := time.Now()
			for i, inspect := range c.inspects {
				now := began.Add(time.Duration(i) * reportTimeout)
				e.setState(&state{Running: true, Pid: inspect.pid}, pastExit{}, now)
				settled = e.checkProcess(inspect.found, now)
			}
			if e.State != c.want || settled != c.settled {
				t.Fatalf("it is %v and settled is %v, want %v and %v", e.State, settled, c.want, c.settled)
			}
			if c.want == node.Exited && (e.Exit.Code != node.NoExitCode || !e.Exit.At.Equal(began.Add(reportTimeout))) {
				t.Errorf("its exit is %+v, want one without a code, from when it was first absent", e.Exit)
			}
		})
	}
}

func TestDockerHas30SecondsToReportAnExit(t *testing.T) {
	gone := time.Now()
	for after, want := range map[time.Duration]node.State{30*time.Second - 1: node.Running, 30 * time.Second: node.Exited} {
		e := entry{Container: node.Container{State: node.Running, PID: 7}}
		e.checkProcess(inContainer, gone.Add(-time.Hour))
		e.checkProcess(absent, gone)
		e.checkProcess(absent, gone.Add(after))
		if e.State != want {
			t.Errorf("after %v it is %s, want %s", after, e.State, want)
		}
	}
}
