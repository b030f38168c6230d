package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"container_exporter/e2e/lab"
	"container_exporter/internal/node"
)

// TestSoak churns cgroups and the containers of containerd, Docker and Podman, and breaks containerd, while
// four clients scrape without pause. It lasts SOAK_DURATION, and times the scrapes if SOAK_TIMING is 1.
func TestSoak(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK_DURATION"), "1m"))
	if err != nil || duration < time.Minute {
		t.Fatalf("SOAK_DURATION must be a minute or more, such as 20m; it is %q", os.Getenv("SOAK_DURATION"))
	}
	lab.Run(t, lab.Node{Needs: []string{"podman"}}, func(t *testing.T) {
		containerd, _ := startBothRuntimes(t)
		lab.Command(t, "podman", "load", "--quiet", "--input", lab.ImageArchive(t))
		lab.Start(t, "podman", "system", "service", "--time=0")
		exporter := lab.StartExporter(t)
		runtimes := []bareRuntime{plainContainerd(), plainDocker(), plainPodman()}
		var steady []lab.Labels
		for i := range 10 {
			steady = append(steady, runtimes[i%len(runtimes)].start(t, fmt.Sprint("steady", i), []string{"--label=tier=front"}, "while sleep 1; do :; done"))
			exporter.Await(t, "container_fs_usage_bytes", lab.Labels{"name": steady[i]["name"], "container_label_tier": "front"}, lab.Present())
		}

		began := time.Now()
		ctx, stop := context.WithTimeout(t.Context(), duration)
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		clients := make([]soakClient, 4)
		for i := range clients {
			load.Go(func() { clients[i].run(ctx, t, exporter, steady) })
		}
		var cgroups atomic.Int64
		containers := make([]int, len(runtimes))
		for i, r := range runtimes {
			load.Go(func() { containers[i] = churnContainers(ctx, t, r) })
		}
		load.Go(func() { churnCgroups(ctx, t, &cgroups) })
		outages := breakContainerd(ctx, t, containerd, exporter, min(duration/2, time.Minute))
		load.Wait()

		scrapes, slowest := 0, time.Duration(0)
		for _, c := range clients {
			scrapes, slowest = scrapes+len(c.resident), max(slowest, c.slowest)
		}
		t.Logf("%d scrapes, the slowest in %v; %v containers of containerd, Docker and Podman, %d cgroups, %d outages",
			scrapes, slowest, containers, cgroups.Load(), outages)
		if os.Getenv("SOAK_TIMING") == "1" && slowest > time.Second {
			t.Errorf("a scrape took %v", slowest)
		}

		// What is kept of the dead grows by design until the first of them are forgotten. So
		// memory is compared under load, from then on, or in a short run from its middle.
		warm, window := min(duration/2, node.Afterlife+time.Minute), min(duration/4, time.Minute)
		before, after := clients[0].medianResident(t, began.Add(warm), window), clients[0].medianResident(t, began.Add(duration-window), window)
		t.Logf("resident memory: %.1f MiB after %v, %.1f MiB at the end", before/(1<<20), warm, after/(1<<20))
		if after > 1.1*before {
			t.Error("resident memory grew by over a tenth")
		}

		for i, r := range runtimes {
			if r.awaitUp(t, exporter, 1); containers[i] == 0 {
				t.Errorf("%s ran no container to its end", r.name)
			}
		}
		// A runtime that is killed leaves cgroups behind, so the measure is a new exporter, and not the time before.
		fresh := lab.StartExporter(t)
		lab.Eventually(t, func() error {
			used, needed := restingUse(t, exporter), restingUse(t, fresh)
			for name, now := range used {
				if now > 1.1*needed[name] {
					return fmt.Errorf("%s is %v, and %v in a new exporter", name, now, needed[name])
				}
			}
			t.Logf("at rest: %v, and %v in a new exporter", used, needed)
			return nil
		})
	})
}

// restingUse returns the least files, goroutines and cgroups that a few scrapes in a row show.
func restingUse(t *testing.T, exporter *lab.Exporter) map[string]float64 {
	t.Helper()
	least := map[string]float64{}
	for i := range 10 {
		http.DefaultClient.CloseIdleConnections()
		metrics := exporter.Scrape(t)
		for _, name := range []string{"process_open_fds", "go_goroutines", "container_exporter_cgroups"} {
			if value := metrics.Value(t, name, nil); i == 0 || value < least[name] {
				least[name] = value
			}
		}
	}
	return least
}

func lasts(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// breakContainerd kills and freezes it in turn, each time until the exporter has noticed.
func breakContainerd(ctx context.Context, t *testing.T, containerd *lab.Daemon, exporter *lab.Exporter, period time.Duration) (outages int) {
	for next := time.Now().Add(period / 3); lasts(ctx, time.Until(next)); next = next.Add(period) {
		harm, mend := containerd.Kill, containerd.Start
		if outages%2 == 1 {
			harm, mend = containerd.Freeze, containerd.Thaw
		}
		func() {
			harm(t)
			defer mend(t)
			plainContainerd().awaitUp(t, exporter, 0)
		}()
		plainContainerd().awaitUp(t, exporter, 1)
		outages++
	}
	<-ctx.Done()
	return outages
}

// churnContainers returns how many ran to their end.
func churnContainers(ctx context.Context, t *testing.T, r bareRuntime) (count int) {
	for n := 0; ctx.Err() == nil; n++ {
		name, status := fmt.Sprint("churn", n), n%2*3 // 1 is what ctr gives for its own failure.
		if _, err := r.runToEnd(name, []string{"--rm"}, fmt.Sprintf("sleep 0.%d; exit %d", n%8, status), status); err == nil {
			count++
			continue
		}
		for deadline := time.Now().Add(lab.Patience); ; time.Sleep(time.Second) {
			err := removeLeftovers(r, r.name+"-"+name)
			if err == nil {
				break
			}
			if time.Now().After(deadline) {
				t.Error(err)
				return count
			}
		}
	}
	return count
}

// removeLeftovers does what the client would have, had an outage not cut it short. A containerd
// that is killed as it creates a task also forgets that task, and its cgroup.
func removeLeftovers(r bareRuntime, id string) error {
	_, err := tryWords(r.remove, []string{id})
	if r.name != plainContainerd().name || err != nil && !strings.HasSuffix(strings.TrimSpace(err.Error()), "not found") {
		return err
	}
	if _, err := lab.Try("runc", "--root=/run/containerd/runc/default", "delete", "--force", id); err != nil {
		return err
	}
	return forEachHierarchy("default/"+id, func(dir string) error {
		if err := os.Remove(dir); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	})
}

func churnCgroups(ctx context.Context, t *testing.T, count *atomic.Int64) {
	for alive := true; alive; {
		name := fmt.Sprintf("churn%d.service", count.Add(1))
		err := forEachHierarchy(name, func(dir string) error { return os.Mkdir(dir, 0o755) })
		alive = lasts(ctx, 100*time.Millisecond)
		if err := errors.Join(err, forEachHierarchy(name, os.Remove)); err != nil {
			t.Error(err)
			return
		}
	}
}

// forEachHierarchy calls do with each of a cgroup's directories.
func forEachHierarchy(cgroup string, do func(dir string) error) error {
	roots, err := filepath.Glob("/sys/fs/cgroup/*/init.scope")
	if len(roots) == 0 {
		roots = []string{"/sys/fs/cgroup/init.scope"}
	}
	for i, root := range roots {
		roots[i], _ = filepath.EvalSymlinks(filepath.Dir(root))
	}
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		err = errors.Join(err, do(filepath.Join(root, cgroup)))
	}
	return err
}
