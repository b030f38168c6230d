package health

import (
	"slices"
	"strings"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

// using is a cgroup's memory without caches, and its limit.
func using(used, limit uint64, above *Cgroup) *Cgroup {
	memory := cgroupfs.MemoryStats{Unreclaimable: cgroupfs.Known(used), Limit: cgroupfs.Known(limit)}
	return &Cgroup{Stats: &cgroupfs.Stats{Memory: memory}, Of: &node.Cgroup{Pod: &node.Pod{PodName: node.PodName{Namespace: "shop", Name: "web"}}}, Above: above}
}

func (g *Cgroup) swapping(used, limit uint64, limitHasMemory bool) *Cgroup {
	g.Memory.Swap = cgroupfs.Known(used)
	g.Memory.SwapLimit = cgroupfs.Known(limit)
	g.Memory.SwapLimitHasMemory = limitHasMemory
	return g
}

func (g *Cgroup) threaded(used, limit uint64) *Cgroup {
	g.Threads = cgroupfs.Known(used)
	g.ThreadLimit = cgroupfs.Known(limit)
	return g
}

func (g *Cgroup) throttled(throttled, periods uint64) *Cgroup {
	g.Throttling = Throttling{Periods: periods, Throttled: throttled}
	return g
}

func (g *Cgroup) ofContainer() *Cgroup {
	g.Of.Container = in(node.Running)
	return g
}

func kind(intent node.Intent) change {
	return func(c *node.Container) { c.Labels = map[string]string{node.LabelKind: string(intent)} }
}

func TestLimits(t *testing.T) {
	two := func(first, second, limit uint64, above *Cgroup) []*Cgroup {
		return []*Cgroup{using(first, limit, above), using(second, limit, above)}
	}
	one := func(g *Cgroup) []*Cgroup { return []*Cgroup{g} }
	for name, test := range map[string]struct {
		cgroups []*Cgroup
		want    string
	}{
		"at 90%":                            {one(using(90, 100, nil)), ""},
		"past 90%":                          {one(using(91, 100, nil)), "NearLimit/Memory!"},
		"no limit":                          {one(using(91, 0, nil)), ""},
		"nothing is known":                  {one(&Cgroup{Stats: &cgroupfs.Stats{}}), ""},
		"swap":                              {one(using(50, 100, nil).swapping(95, 100, false)), "NearLimit/Swap!"},
		"swap with room":                    {one(using(50, 100, nil).swapping(50, 100, false)), ""},
		"memory and swap together":          {one(using(50, 100, nil).swapping(140, 200, true)), "NearLimit/Swap!"},
		"the same limit for both, no swap":  {one(using(95, 100, nil).swapping(0, 100, true)), "NearLimit/Memory!"},
		"29 of 30 processes":                {one(using(0, 0, nil).threaded(29, 30)), "NearLimit/PIDs!"},
		"throttled":                         {one(using(0, 0, nil).throttled(26, 100)), "Throttled/CPUQuota"},
		"throttled a little":                {one(using(0, 0, nil).throttled(25, 100)), ""},
		"two share a limit":                 {two(50, 45, 0, using(95, 100, nil)), "NearLimit/ParentMemory!|NearLimit/ParentMemory!"},
		"each may have all that they share": {two(50, 45, 100, using(95, 100, nil)), "NearLimit/ParentMemory!|NearLimit/ParentMemory!"},
		"a pod has its container's limit":   {one(using(95, 100, using(96, 100, nil))), "NearLimit/Memory!"},
		"a pod has the sum of two":          {two(95, 95, 100, using(191, 200, nil)), "NearLimit/Memory!|NearLimit/Memory!"},
		"a limit far above":                 {one(using(5, 0, using(5, 0, using(950, 1000, nil)))), "NearLimit/ParentMemory!"},
		"its own, and the node's":           {one(using(95, 100, using(96, 100, using(950, 1000, nil)))), "NearLimit/Memory! NearLimit/ParentMemory!"},
		"a pod's processes":                 {one(using(0, 0, using(0, 0, nil).threaded(99, 100))), "NearLimit/ParentPIDs!"},
		"a container has its own alert":     {one(using(5, 0, using(95, 100, nil).ofContainer())), ""},
	} {
		var subjects []Subject
		for _, g := range test.cgroups {
			subjects = append(subjects, Subject{Container: in(node.Running), Space: &disk.Space{}, Cgroup: g})
		}
		var got []string
		for _, conditions := range Judge(subjects, nil, marks, now) {
			got = append(got, describe(t, conditions))
		}
		if strings.Join(got, "|") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func judgeOne(c *node.Container, g *Cgroup) []Condition {
	return Judge([]Subject{{Container: c, Space: &disk.Space{}, Cgroup: g}}, nil, marks, now)[0]
}

func TestLimitsOfJobsAreNoFault(t *testing.T) {
	for intent, want := range map[node.Intent]string{node.JobIntent: "NearLimit/Memory/job", node.Ignored: "NearLimit/Memory/ignored"} {
		if got := describe(t, judgeOne(in(node.Running, kind(intent)), using(95, 100, nil))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMessageSaysWhatHoldsTheMemory(t *testing.T) {
	for want, set := range map[string]func(*cgroupfs.MemoryStats){
		"memory without caches is at 95% of its limit, 100 B": func(m *cgroupfs.MemoryStats) { m.Kernel = cgroupfs.Known(500) },
		"shared memory or files in a tmpfs":                   func(m *cgroupfs.MemoryStats) { m.Shared = cgroupfs.Known(60) },
		"the buffers of sockets":                              func(m *cgroupfs.MemoryStats) { m.Sockets = cgroupfs.Known(60) },
		"the kernel's, as for many processes": func(m *cgroupfs.MemoryStats) {
			m.Kernel = cgroupfs.Known(60)
			m.ReclaimableSlab = cgroupfs.Known(5)
		},
	} {
		g := using(95, 100, nil)
		set(&g.Memory)
		if got := judgeOne(in(node.Running), g)[0].Message; !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end with %q", got, want)
		}
	}
}

func TestAKillReplacesItsWarning(t *testing.T) {
	conditions := judgeOne(in(node.Running), using(95, 100, nil).threaded(29, 30))
	conditions = append(conditions, Condition{Type: ProcessKilled, Reason: OOMKilled, Alert: OOMKilledAlert})
	var got []Alert
	for _, told := range Alerting(conditions) {
		got = append(got, told.Alert)
	}
	if want := []Alert{PIDsNearLimitAlert, OOMKilledAlert}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
