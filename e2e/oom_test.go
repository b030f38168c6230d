package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"container_exporter/e2e/lab"
)

const (
	oomEvents = "container_oom_events_total"
	// oomLimit leaves room for runc, and not for what oomHog asks.
	oomLimit = "33554432"
	oomHog   = "dd if=/dev/zero of=/dev/null bs=64M count=1"
)

func TestOOMKills(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		kills, pause := 50, "0.3"
		if lab.InGuest() {
			kills, pause = 10, "3" // All else is ten times as slow there too.
		}
		startBothRuntimes(t)
		exporter := lab.StartExporter(t)

		onBothRuntimes(t, "of the main process", func(t *testing.T, r bareRuntime) {
			killed := inParallel(t, kills, func(i int) (lab.Labels, error) {
				// Some die the moment they start, and some leave no record.
				script, flags := "exec "+oomHog, slices.Concat(r.memoryLimit(oomLimit), r.label("tier=front"))
				if i%2 == 0 {
					script = "sleep 0.2; " + script
				}
				if i%4 < 2 {
					flags = append(flags, "--rm")
				}
				return r.runToEnd(fmt.Sprint("hog", i), flags, script, 137)
			})
			expectEndings(t, exporter, killed, "OOMKilled", 1)
		})

		onBothRuntimes(t, "of a child", func(t *testing.T, r bareRuntime) {
			parent := r.start(t, "parent", r.memoryLimit(oomLimit), oomHog+"; "+oomHog+"; exec sleep 600")
			exporter.Await(t, oomEvents, parent, lab.Is(2))
			metrics := lab.StartExporter(t).Await(t, oomEvents, parent, lab.Is(2))
			if err := metrics.CheckAbsent("container_condition", terminatedAs(parent, "OOMKilled")); err != nil {
				t.Error(err)
			}
		})

		onBothRuntimes(t, "beside kills by hand", func(t *testing.T, r bareRuntime) {
			// The neighbour's shell must outlive its children, however the kernel chooses.
			neighbour := r.start(t, "neighbour", r.memoryLimit(oomLimit),
				"while :; do (echo 1000 >/proc/self/oom_score_adj; exec "+oomHog+"); sleep "+pause+"; done")
			defer r.do(t, r.kill, neighbour["name"])
			before := exporter.Await(t, oomEvents, neighbour, lab.AtLeast(1)).Value(t, oomEvents, neighbour)
			count := kills
			if r.name == "containerd" {
				count /= 5
			}
			killed := inParallel(t, count, func(i int) (lab.Labels, error) {
				name := fmt.Sprint(r.name, "-victim", i)
				_, err := tryWords(r.background, r.memoryLimit(oomLimit), r.label("tier=front"), r.target(lab.Image, name))
				if err == nil {
					_, err = tryWords(r.kill, []string{name})
				}
				return lab.Labels{"name": name}, err
			})
			exporter.Await(t, oomEvents, neighbour, lab.AtLeast(before+1))
			expectEndings(t, exporter, killed, "Stopped", 0)
		})
	})
}

// denySwapToCtr does for its containers what ctr has no flag for.
func denySwapToCtr(t *testing.T) {
	t.Helper()
	if err := errors.Join(os.MkdirAll("/sys/fs/cgroup/default", 0o755), os.WriteFile("/sys/fs/cgroup/default/memory.swap.max", []byte("0"), 0)); err != nil {
		t.Fatal(err)
	}
}

func inParallel(t *testing.T, count int, run func(i int) (lab.Labels, error)) []lab.Labels {
	t.Helper()
	containers := make([]lab.Labels, count)
	var group errgroup.Group
	group.SetLimit(3)
	for i := range count {
		group.Go(func() (err error) {
			containers[i], err = run(i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return containers
}

func terminatedAs(container lab.Labels, reason string) lab.Labels {
	return lab.Labels{"name": container["name"], "condition": "Terminated", "reason": reason}
}

// expectEndings checks why each container ended, and its count of kills under its labels.
func expectEndings(t *testing.T, exporter *lab.Exporter, containers []lab.Labels, reason string, kills float64) {
	t.Helper()
	exporter.Until(t, func(metrics lab.Metrics) error {
		var wrong []error
		for _, container := range containers {
			ending := metrics.Select("container_condition", lab.Labels{"name": container["name"], "condition": "Terminated"})
			counts := metrics.Select(oomEvents, container)
			labelled := counts.Select("", lab.Labels{"container_label_tier": "front"})
			if !slices.Equal(ending.LabelValues("reason"), []string{reason}) || counts.Sum() != kills || labelled.Sum() != kills {
				wrong = append(wrong, fmt.Errorf("%s ended as %v, with the counts %v", container["name"], ending.LabelValues("reason"), counts))
			}
		}
		if len(wrong) > 0 {
			return fmt.Errorf("%d of %d are not %s with %v kills:\n%w", len(wrong), len(containers), reason, kills, errors.Join(wrong...))
		}
		return nil
	})
}
