package collector

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

// It shows that each family names all that it needs.
func TestAFamilyAloneHasTheSameSeries(t *testing.T) {
	groups := slices.DeleteFunc(Groups(), func(g Group) bool { return g == Peaks })
	for _, fixture := range []string{"hybrid", "v2", "made-up"} {
		t.Run(fixture, func(t *testing.T) {
			n, containers := copyFixture(t, fixture)
			scrape := func(keep func(string) bool) (lines []string) {
				n.start(relabel.Raw, Config{Groups: groups, KeepFamily: keep}, containers...)
				defer n.collector.Close()
				for line := range strings.Lines(clockSeries.ReplaceAllString(n.text(), "$1 0")) {
					if line[0] != '#' {
						lines = append(lines, line)
					}
				}
				return lines
			}
			all := scrape(nil)
			for _, name := range Families(groups) {
				want := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return line[:strings.IndexAny(line, "{ ")] != name })
				if len(want) == 0 || name == "container_scrape_error" || name == "container_exporter_errors_total" {
					continue // These two describe the scrape itself.
				}
				if diff := cmp.Diff(want, scrape(only(name))); diff != "" {
					t.Errorf("%s, -with the others +alone:\n%s", name, diff)
				}
			}
		})
	}
}

func TestWhatNoFamilyNeedsIsNotRead(t *testing.T) {
	for file, needs := range map[string]string{
		"sys/fs/cgroup/app/memory.stat":     "container_memory_working_set_bytes",
		"sys/fs/cgroup/app/memory.peak":     "container_memory_max_usage_bytes",
		"sys/fs/cgroup/app/cpu.weight":      "container_spec_cpu_shares",
		"sys/fs/cgroup/app/memory.pressure": "container_pressure_memory_waiting_seconds_total",
		"proc/7/net/dev":                    "container_network_receive_bytes_total",
	} {
		for _, isChosen := range []bool{false, true} {
			n, c := newNode(t), running("app", 7)
			c.Cgroups = []string{"/app"}
			n.cgroup("/app", nil)
			n.process(7, "/app", "")
			n.write(file, "anon x\nsome total=x\neth0: x\n")
			chosen := []string{"container_scrape_error", "container_memory_usage_bytes", "container_spec_cpu_quota", "container_pressure_cpu_waiting_seconds_total"}
			if isChosen {
				chosen = append(chosen, needs)
			}
			n.start(relabel.Raw, Config{KeepFamily: only(chosen...)}, c)
			if got := strings.Contains(n.text(), "container_scrape_error 1\n"); got != isChosen {
				t.Errorf("with a malformed %s, and %s chosen (%v), the scrape's error is %v", file, needs, isChosen, got)
			}
		}
	}
}

func TestReportOutlastsItsFamilies(t *testing.T) {
	n := newNode(t)
	n.start(relabel.Raw, Config{KeepFamily: only("machine_cpu_cores")}, exited(running("job", 0), 3))
	if got := n.collector.Report(t.Context()); len(got.Containers) != 1 || got.Containers[0].State != string(node.Exited) || len(got.Containers[0].Conditions) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestReportHasLimitsThatNoFamilyNeeds(t *testing.T) {
	n := newNode(t)
	n.cgroup("/default/web", files{"memory.max": "8192\n"})
	n.start(relabel.Raw, Config{KeepFamily: only("container_memory_working_set_bytes")}, running("web", 10))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var scrapes sync.WaitGroup
	defer scrapes.Wait()
	for range 20 {
		scrapes.Go(func() { _ = n.collector.writeScrape(io.Discard) }) // A report must not share its reading.
		if c := n.collector.Report(ctx).Containers[0]; c.MemoryLimitBytes == nil || *c.MemoryLimitBytes != 8192 {
			t.Fatalf("got %+v", c)
		}
	}
}

func TestLeanFamiliesExist(t *testing.T) {
	for _, name := range LeanFamilies() {
		if !slices.Contains(Families(Groups()), name) && name != "container_exporter_build_info" {
			t.Errorf("there is no %s", name)
		}
	}
}
