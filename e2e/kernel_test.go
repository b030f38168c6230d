package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/containerd/cgroups/v3"
	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"container_exporter/cgroupfs"
	"container_exporter/e2e/lab"
)

// TestKernelTree runs on cgroups that no runtime made.
func TestKernelTree(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		exporter := lab.StartExporter(t)

		t.Run("figures equal those of containerd's reader", func(t *testing.T) {
			join, oracle := limitedCgroup(t, "/oracle")
			load := lab.Start(t, "sh", "-c", "while :; do /bin/true; done")
			noError(t, join(load.PID()))
			exporter.Await(t, "container_cpu_cfs_throttled_periods_total", lab.Labels{"id": "/oracle"}, lab.AtLeast(5))
			load.Kill()
			// The kernel goes on settling an emptied cgroup's figures for a moment.
			exporter.Until(t, func(m lab.Metrics) error {
				var differences error
				for name, want := range oracle() {
					if got := m.Select(name, lab.Labels{"id": "/oracle"}).Sum(); want == 0 || got < want-1e-6 || got > want+1e-6 {
						differences = errors.Join(differences, fmt.Errorf("%s is %v, want %v and not 0", name, got, want))
					}
				}
				return differences
			})
		})

		t.Run("a cgroup made anew under the same name", func(t *testing.T) {
			dir := plainCgroup(t, "again")
			limit := filepath.Join(dir, memoryLimitFile())
			for _, size := range []int{8 << 20, 16 << 20} {
				noError(t, os.WriteFile(limit, []byte(strconv.Itoa(size)), 0))
				exporter.Scrape(t).Expect(t, "container_spec_memory_limit_bytes", lab.Labels{"id": "/again"}, lab.Is(float64(size)))
				noError(t, errors.Join(os.Remove(dir), os.Mkdir(dir, 0o755)))
			}
		})

		t.Run("names that are not plain text", func(t *testing.T) {
			ids := map[string]string{`q"uo\te`: `/q"uo\te`, "🙂 x": "/🙂 x", "\xff": "/\ufffdff", "\xfe": "/\ufffdfe"}
			for name := range ids {
				plainCgroup(t, name)
			}
			m := exporter.Scrape(t)
			for _, id := range ids {
				m.Expect(t, "container_last_seen", lab.Labels{"id": id}, lab.Present())
			}
		})

		if cgroups.Mode() == cgroups.Unified {
			t.Run("a file that answers EOPNOTSUPP", func(t *testing.T) {
				parent := plainCgroup(t, "threads")
				noError(t, os.WriteFile(filepath.Join(makeCgroup(t, parent+"/pool"), "cgroup.type"), []byte("threaded"), 0))
				m := lab.StartExporter(t, "--collector.process").Scrape(t)
				m.Expect(t, "container_processes", lab.Labels{"id": "/threads"}, lab.Is(0))
				m.Expect(t, "container_last_seen", lab.Labels{"id": "/threads/pool"}, lab.Present())
				m.Expect(t, "container_scrape_error", nil, lab.Is(0))
				noError(t, m.CheckAbsent("container_processes", lab.Labels{"id": "/threads/pool"}))
			})
		}

		t.Run("a tree past the limit on depth", func(t *testing.T) {
			path := "deep"
			for range cgroupfs.MaxDepth + 1 {
				plainCgroup(t, path)
				path += "/d"
			}
			m := exporter.Scrape(t)
			m.Expect(t, "container_last_seen", lab.Labels{"id": "/deep" + strings.Repeat("/d", cgroupfs.MaxDepth-1)}, lab.Present())
			m.Expect(t, "container_scrape_error", nil, lab.Is(1))
			if !strings.Contains(exporter.Log(), fmt.Sprint("deeper than ", cgroupfs.MaxDepth)) {
				t.Error("the log does not name the limit")
			}
		})
		exporter.Scrape(t).Expect(t, "container_scrape_error", nil, lab.Is(0))
	})
}

func TestTenThousandCgroups(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const cgroupCount = 10_000
		exporter := lab.StartExporter(t, "--collector.process")
		heldBefore := exporter.Scrape(t).Value(t, "container_exporter_held_files", nil)
		t.Run("are all served", func(t *testing.T) {
			for i := range cgroupCount {
				makeCgroup(t, filepath.Join(hierarchyOf("pids"), fmt.Sprint("many-", i)))
			}
			m := exporter.Scrape(t)
			served := m.Select("container_threads_max", nil).Where(func(s lab.Series) bool { return strings.HasPrefix(s.Labels["id"], "/many-") })
			if len(served) != cgroupCount {
				t.Errorf("%d are served", len(served))
			}
			m.Expect(t, "container_scrape_error", nil, lab.Is(0))
			m.Expect(t, "container_exporter_held_files", nil, lab.Between(heldBefore+1, 8192))
			m.Expect(t, "container_exporter_inotify_watches", nil, lab.Between(1, float64(inotifyLimit(t, "max_user_watches")/10)))
		})
		exporter.Scrape(t).Expect(t, "container_exporter_held_files", nil, lab.Is(heldBefore))
	})
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hierarchyOf(controller string) string {
	if cgroups.Mode() == cgroups.Unified {
		return "/sys/fs/cgroup"
	}
	return filepath.Join("/sys/fs/cgroup", controller)
}

func memoryLimitFile() string {
	if cgroups.Mode() == cgroups.Unified {
		return "memory.max"
	}
	return "memory.limit_in_bytes"
}

// plainCgroup makes a cgroup in the memory controller's hierarchy, for the length of the test.
func plainCgroup(t *testing.T, path string) (dir string) {
	t.Helper()
	return makeCgroup(t, filepath.Join(hierarchyOf("memory"), path))
}

func makeCgroup(t *testing.T, dir string) string {
	t.Helper()
	noError(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { lab.Eventually(t, func() error { return os.Remove(dir) }) }) // Its killed processes take a moment to go.
	return dir
}

// limitedCgroup makes a cgroup with containerd's library. oracle reads it with that library.
func limitedCgroup(t *testing.T, path string) (join func(pid int) error, oracle func() map[string]float64) {
	t.Helper()
	limits := &specs.LinuxResources{
		CPU:    &specs.LinuxCPU{Quota: new(int64(2_000)), Period: new(uint64(100_000))},
		Memory: &specs.LinuxMemory{Limit: new(int64(64 << 20))},
	}
	figures := func(cpuSeconds float64, periods, throttled, peak, faults, limit uint64) map[string]float64 {
		return map[string]float64{
			"container_cpu_usage_seconds_total":         cpuSeconds,
			"container_cpu_cfs_periods_total":           float64(periods),
			"container_cpu_cfs_throttled_seconds_total": float64(throttled) / 1e9,
			"container_memory_max_usage_bytes":          float64(peak),
			"container_memory_failures_total":           float64(2 * faults), // Both scopes.
			"container_spec_memory_limit_bytes":         float64(limit),
		}
	}
	if cgroups.Mode() == cgroups.Unified {
		cgroup, err := cgroup2.NewManager("/sys/fs/cgroup", path, cgroup2.ToResources(limits))
		noError(t, err)
		t.Cleanup(func() { lab.Eventually(t, cgroup.Delete) })
		return func(pid int) error { return cgroup.AddProc(uint64(pid)) }, func() map[string]float64 {
			s, err := cgroup.Stat()
			noError(t, err)
			cpu, memory := s.GetCPU(), s.GetMemory()
			return figures(float64(cpu.GetUsageUsec())/1e6, cpu.GetNrPeriods(), 1000*cpu.GetThrottledUsec(),
				memory.GetMaxUsage(), memory.GetPgfault()+memory.GetPgmajfault(), memory.GetUsageLimit())
		}
	}
	cgroup, err := cgroup1.New(cgroup1.StaticPath(path), limits)
	noError(t, err)
	t.Cleanup(func() { lab.Eventually(t, cgroup.Delete) })
	return func(pid int) error { return cgroup.AddProc(uint64(pid)) }, func() map[string]float64 {
		s, err := cgroup.Stat(cgroup1.IgnoreNotExist)
		noError(t, err)
		cpu, memory := s.GetCPU(), s.GetMemory()
		return figures(float64(cpu.GetUsage().GetTotal())/1e9, cpu.GetThrottling().GetPeriods(), cpu.GetThrottling().GetThrottledTime(),
			memory.GetUsage().GetMax(), memory.GetPgFault()+memory.GetPgMajFault(), memory.GetUsage().GetLimit())
	}
}
