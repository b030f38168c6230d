package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"container_exporter/e2e/lab"
)

const (
	oomEvents = "container_oom_events_total"
	// oomLimit leaves room for runc, and not for what oomHog asks.
	oomLimit = "33554432"
	oomHog   = "dd if=/dev/zero of=/dev/null bs=64M count=1"
	// shortJob takes its memory and 0.1 s of CPU last, so that a reading before its end is too low.
	shortJob = "sleep 0.9; while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ u s _ </proc/self/stat; let 'u + s < 10'; do :; done; " +
		"exec dd if=/dev/zero of=/dev/null bs=12M count=1"
)

// trials is how many containers end in each way. In the guest, make test-endings runs more.
func trials() (kills, jobs int) {
	switch {
	case !lab.InGuest():
		return 50, 20
	case os.Getenv("LAB_ALL_TRIALS") == "":
		return 4, 2
	}
	return 20, 20
}

// startAsAService gives the exporter a cgroup of its own where systemd runs, as every way to install
// it does. In the test's, it would wait for a CPU behind the runtimes and the kubelet.
func startAsAService(t *testing.T, flags ...string) *lab.Exporter {
	t.Helper()
	if !lab.InGuest() {
		return lab.StartExporter(t, flags...)
	}
	address := lab.FreeAddress(t)
	return lab.StartExporterCmd(t, address, exec.Command("systemd-run", append([]string{"--quiet", "--scope", lab.Binary(t), "--web.listen-address=" + address}, flags...)...))
}

// hogScript dies the moment it starts, or a little later.
func hogScript(i int) string { return []string{"sleep 0.2; ", ""}[i%2] + "exec " + oomHog }

// neighbourScript has a child killed again and again. Its shell must outlive them.
func neighbourScript() string {
	pause := "0.3"
	if lab.InGuest() {
		pause = "3"
	}
	return "while :; do (echo 1000 >/proc/self/oom_score_adj; exec " + oomHog + "); sleep " + pause + "; done"
}

func TestEndingsOnBareRuntimes(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		kills, jobs := trials()
		startBothRuntimes(t)
		exporter := startAsAService(t)

		onBothRuntimes(t, "OOM kills", func(t *testing.T, r bareRuntime) {
			expectKills(t, exporter, inParallel(t, kills, func(i int) (lab.Labels, error) {
				flags := r.memoryLimit(oomLimit)
				if i%4 < 2 {
					flags = append(flags, "--rm")
				}
				return r.runToEnd(fmt.Sprint("hog", i), flags, hogScript(i), 137)
			}))
		})

		onBothRuntimes(t, "SIGKILL and exit 137 beside OOM kills", func(t *testing.T, r bareRuntime) {
			neighbour := r.start(t, "neighbour", r.memoryLimit(oomLimit), neighbourScript())
			defer r.do(t, r.kill, neighbour["name"])
			before := exporter.Await(t, oomEvents, neighbour, lab.AtLeast(1)).Value(t, oomEvents, neighbour)
			killed := inParallel(t, kills/2, func(i int) (lab.Labels, error) {
				name := fmt.Sprint(r.name, "-victim", i)
				_, err := tryWords(r.background, r.target(lab.Image, name))
				if err == nil {
					_, err = tryWords(r.kill, []string{name})
				}
				return lab.Labels{"name": name}, err
			})
			exited := inParallel(t, kills/2, func(i int) (lab.Labels, error) {
				return r.runToEnd(fmt.Sprint("exits", i), nil, "sleep 0.2; exit 137", 137)
			})
			exporter.Await(t, oomEvents, neighbour, lab.AtLeast(before+1))
			expectNoKills(t, exporter, killed, r.killedAs)
			expectNoKills(t, exporter, exited, "Unknown", map[string]string{"docker": "Error"}[r.name])
		})

		onBothRuntimes(t, "short jobs", func(t *testing.T, r bareRuntime) {
			expectCosts(t, exporter, inParallel(t, jobs, func(i int) (lab.Labels, error) {
				return r.runToEnd(fmt.Sprint("job", i), []string{"--rm"}, shortJob, 0)
			}))
		})

		onBothRuntimes(t, "OOM kills of children", func(t *testing.T, r bareRuntime) {
			parent := r.start(t, "parent", r.memoryLimit(oomLimit), oomHog+"; "+oomHog+"; exec sleep 600")
			exporter.Await(t, oomEvents, parent, lab.Is(2))
			noError(t, lab.StartExporter(t).Await(t, oomEvents, parent, lab.Is(2)).CheckAbsent("container_condition", terminated(parent)))
		})

		t.Run("without the host's PID namespace", func(t *testing.T) {
			address := lab.FreeAddress(t)
			isolated := lab.StartCmd(t, exec.Command("unshare", "--pid", "--kill-child", lab.Binary(t), "--web.listen-address="+address))
			defer isolated.Kill()
			exporter := &lab.Exporter{Target: awaitListening(t, address)}
			expectCosts(t, exporter, inParallel(t, max(jobs/2, 2), func(i int) (lab.Labels, error) {
				return plainDocker().runToEnd(fmt.Sprint("isolated", i), []string{"--rm"}, shortJob, 0)
			}))
		})
	})
}

func TestEndingsUnderKubernetes(t *testing.T) {
	node := lab.Node{Kubelet: true}
	if os.Getenv("LAB_ALL_TRIALS") != "" {
		node.On = lab.Sandbox | lab.Guest
	}
	lab.Run(t, node, func(t *testing.T) {
		kills, jobs := trials()
		exporter := startAsAService(t, "--label-mode=kubelet")

		t.Run("OOM kills", func(t *testing.T) {
			expectKills(t, exporter, withoutFailedStarts(t, exporter, runStaticPod(t, "hogs", kills, hogScript)))
		})
		t.Run("a pod's only container is counted once", func(t *testing.T) {
			expectKills(t, exporter, runStaticPod(t, "single", 1, hogScript))
			awaitOutput(t, "0", "sh", "-c", "ctr --namespace=k8s.io tasks list | grep -c RUNNING || true")
			counts := exporter.Scrape(t).Select(oomEvents, lab.Labels{"pod": "single-" + clusterNode}).Where(func(s lab.Series) bool { return s.Labels["name"] != "" })
			if len(counts) != 2 || counts.Select("", lab.Labels{"container": ""}).Sum() != 0 {
				t.Errorf("want the container's series, and the sandbox's at 0:\n%v", counts)
			}
		})
		t.Run("short jobs", func(t *testing.T) {
			expectCosts(t, exporter, withoutFailedStarts(t, exporter, runStaticPod(t, "jobs", jobs, func(int) string { return shortJob })))
		})
		t.Run("SIGKILL and exit 137 beside OOM kills", func(t *testing.T) {
			lab.Ctr{}.Import(t)
			if lab.InGuest() {
				denySwapToCtr(t)
			}
			neighbour := plainContainerd().start(t, "neighbour", plainContainerd().memoryLimit(oomLimit), neighbourScript())
			before := exporter.Await(t, oomEvents, neighbour, lab.AtLeast(1)).Value(t, oomEvents, neighbour)
			exited := withoutFailedStarts(t, exporter, runStaticPod(t, "exits", kills/2, func(int) string { return "sleep 0.2; exit 137" }))
			killed := withoutFailedStarts(t, exporter, startStaticPod(t, "victims", kills/2, func(int) string { return "exec sleep 600" }))
			for _, victim := range killed {
				id := awaitRunning(t, exporter, victim).Select("container_memory_usage_bytes", victim)[0].Labels["name"]
				kubeletImages.Command(t, "tasks", "kill", "--signal=KILL", id)
			}
			exporter.Await(t, oomEvents, neighbour, lab.AtLeast(before+1))
			expectNoKills(t, exporter, append(exited, killed...), "Unknown")
		})
	})
}

// startStaticPod starts a pod whose containers run once, and returns their labels in kubelet mode.
func startStaticPod(t *testing.T, name string, count int, script func(i int) string) (containers []lab.Labels) {
	t.Helper()
	manifest := "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\nspec: {restartPolicy: Never, containers: [\n"
	for i := range count {
		manifest += fmt.Sprintf("  {name: c%d, image: %q, command: [sh, -c, %q], resources: {limits: {memory: %s}, requests: {memory: 1Mi}}},\n",
			i, lab.Image, script(i), oomLimit)
		containers = append(containers, lab.Labels{"pod": name + "-" + clusterNode, "container": fmt.Sprint("c", i)})
	}
	lab.Command(t, "cp", lab.WriteFile(t, name+".yaml", manifest+"  ]}"), lab.StaticPodDir)
	return containers
}

// runStaticPod waits until the containers have ended, and does not scrape meanwhile.
func runStaticPod(t *testing.T, name string, count int, script func(i int) string) []lab.Labels {
	t.Helper()
	containers := startStaticPod(t, name, count, script)
	limit := lab.Patience
	if lab.InGuest() { // The kubelet starts them in turn.
		limit += time.Duration(count) * 30 * time.Second
	}
	lab.Within(t, limit, func() error {
		time.Sleep(time.Second) // Asking more often would slow the guest down.
		all := strings.Fields(kubeletImages.Command(t, "containers", "list", "--quiet", `labels."io.kubernetes.pod.name"==`+containers[0]["pod"]))
		tasks := kubeletImages.Command(t, "tasks", "list", "--quiet")
		if len(all) <= count || slices.ContainsFunc(all, func(id string) bool { return strings.Contains(tasks, id) }) {
			return fmt.Errorf("the pod %s has not ended", name)
		}
		return nil
	})
	return containers
}

// withoutFailedStarts leaves out the containers that containerd could not start. In the guest it
// can lose the socket of a pod's shim.
func withoutFailedStarts(t *testing.T, exporter *lab.Exporter, containers []lab.Labels) []lab.Labels {
	t.Helper()
	const startError = 128
	return slices.DeleteFunc(containers, func(container lab.Labels) bool {
		metrics := exporter.Until(t, func(m lab.Metrics) error {
			if slices.Contains(m.Select("container_state", container).LabelValues("state"), "running") {
				return nil
			}
			return m.Check("container_exit_code", container, lab.Present())
		})
		return lab.InGuest() && metrics.Check("container_exit_code", container, lab.Is(startError)) == nil
	})
}

// denySwapToCtr does for its containers what ctr has no flag for.
func denySwapToCtr(t *testing.T) {
	t.Helper()
	noError(t, errors.Join(os.MkdirAll("/sys/fs/cgroup/default", 0o755), os.WriteFile("/sys/fs/cgroup/default/memory.swap.max", []byte("0"), 0)))
}

func inParallel(t *testing.T, count int, run func(i int) (lab.Labels, error)) []lab.Labels {
	t.Helper()
	containers := make([]lab.Labels, count)
	var group errgroup.Group
	if group.SetLimit(3); lab.InGuest() {
		group.SetLimit(1)
	}
	for i := range count {
		group.Go(func() (err error) {
			containers[i], err = run(i)
			return err
		})
	}
	noError(t, group.Wait())
	return containers
}

func terminated(container lab.Labels) lab.Labels {
	labels := maps.Clone(container)
	labels["condition"] = "Terminated"
	return labels
}

// awaitEndings waits until each container is Terminated for one of the reasons.
func awaitEndings(t *testing.T, exporter *lab.Exporter, containers []lab.Labels, reasons ...string) lab.Metrics {
	t.Helper()
	return exporter.Until(t, func(metrics lab.Metrics) error {
		for _, container := range containers {
			if got := metrics.Select("container_condition", terminated(container)).LabelValues("reason"); len(got) != 1 || !slices.Contains(reasons, got[0]) {
				return fmt.Errorf("%v ended as %q, want one of %q\n%v", container, got, reasons, metrics.Select("container_exit_code", container))
			}
		}
		return nil
	})
}

// expectShare logs a share that depends on the machine's load. Under half is a fault all the same,
// but in the emulated guest only none of ten or more is.
func expectShare(t *testing.T, what string, got, of int) {
	t.Helper()
	if t.Logf("%s: %d of %d", what, got, of); 2*got < of && !lab.InGuest() || got == 0 && of >= 10 {
		t.Error("that is too few")
	}
}

func expectKills(t *testing.T, exporter *lab.Exporter, containers []lab.Labels) {
	t.Helper()
	metrics, caught := awaitEndings(t, exporter, containers, "OOMKilled", "Unknown"), 0
	for _, container := range containers {
		kills := metrics.Select(oomEvents, container).Sum()
		if isOOMKilled(metrics, container) {
			caught++
			metrics.Expect(t, oomEvents, container, lab.Is(1))
		} else if kills > 1 {
			t.Errorf("%v has %v kills", container, kills)
		}
	}
	expectShare(t, "read as OOMKilled", caught, len(containers))
}

// oomReasons lists what one OOM kill may read as. In the guest, systemd can remove the cgroup
// before the exporter or the runtime has read it, and no evidence is left.
func oomReasons() []string {
	if lab.InGuest() {
		return []string{"OOMKilled", "Unknown"}
	}
	return []string{"OOMKilled"}
}

// expectOneKillCaught has new containers OOM-killed until one reads so.
func expectOneKillCaught(t *testing.T, exporter *lab.Exporter, kill func(name string) lab.Labels) {
	t.Helper()
	const tries = 10
	for i := range tries {
		container := kill(fmt.Sprint("hog", i))
		if metrics := awaitEndings(t, exporter, []lab.Labels{container}, oomReasons()...); isOOMKilled(metrics, container) {
			metrics.Expect(t, oomEvents, container, lab.Is(1))
			return
		}
	}
	t.Errorf("none of %d kills read as OOMKilled", tries)
}

func isOOMKilled(metrics lab.Metrics, container lab.Labels) bool {
	return slices.Contains(metrics.Select("container_condition", terminated(container)).LabelValues("reason"), "OOMKilled")
}

func expectNoKills(t *testing.T, exporter *lab.Exporter, containers []lab.Labels, reasons ...string) {
	t.Helper()
	metrics := awaitEndings(t, exporter, containers, reasons...)
	for _, container := range containers {
		if kills := metrics.Select(oomEvents, container).Sum(); kills != 0 {
			t.Errorf("%v has %v kills", container, kills)
		}
	}
}

// expectCosts checks containers that ran shortJob.
func expectCosts(t *testing.T, exporter *lab.Exporter, containers []lab.Labels) {
	t.Helper()
	metrics, measured := awaitEndings(t, exporter, containers, "Completed"), 0
	for _, container := range containers {
		metrics.Expect(t, "container_exit_duration_seconds", container, lab.Between(0.2, lab.Patience.Seconds()))
		metrics.Expect(t, "container_exit_time_seconds", container, lab.Between(float64(time.Now().Add(-5*time.Minute).Unix()), float64(time.Now().Unix()+1)))
		found := 0
		for name, least := range map[string]float64{"container_exit_cpu_usage_seconds": 0.1, "container_exit_memory_peak_bytes": 12 << 20} {
			if metrics.CheckAbsent(name, container) != nil {
				found++
				metrics.Expect(t, name, container, lab.AtLeast(least))
			}
		}
		measured += found / 2
	}
	expectShare(t, "with their CPU time and peak", measured, len(containers))
}
