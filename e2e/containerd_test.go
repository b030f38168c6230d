package e2e

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

func TestPlainContainerd(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		lab.StartContainerd(t)
		exporter := lab.StartExporter(t, "--env.allow=APP_,HOSTNAME")
		t.Run("labels and limits", func(t *testing.T) { testLabelsAndLimits(t, exporter) })
		t.Run("known load", func(t *testing.T) { testKnownLoad(t, exporter) })
		if !lab.InGuest() {
			t.Run("namespaces", func(t *testing.T) { testSameIDInTwoNamespaces(t, exporter) })
			t.Run("named within a second", func(t *testing.T) { testNamedWithinASecond(t, exporter) })
		}
	})
}

func testLabelsAndLimits(t *testing.T, exporter *lab.Exporter) {
	lab.Ctr{}.Run(t, "web", []string{
		"--label=com.example/team=blue", `--label=note=say "hi" \ ☃`, "--env=APP_Region=north", "--env=HOSTNAME=web-0", "--env=PASSWORD=hunter2",
		"--cpu-quota=25000", "--cpu-period=50000", "--cpu-shares=512", "--memory-limit=" + strconv.Itoa(64<<20),
	})
	web := lab.Labels{"name": "web"}
	metrics := exporter.Await(t, "container_spec_memory_limit_bytes", web, lab.Is(64<<20))
	metrics.Expect(t, "container_spec_cpu_quota", web, lab.Is(25000))
	metrics.Expect(t, "container_spec_cpu_period", web, lab.Is(50000))
	metrics.Expect(t, "container_spec_cpu_shares", web, lab.Is(512))
	metrics.Expect(t, "container_scrape_error", nil, lab.Is(0))
	metrics.Expect(t, "container_exporter_runtime_up", lab.Labels{"runtime": "containerd"}, lab.Is(1))

	want := lab.Labels{
		"id": "/default/web", "name": "web", "image": lab.Image,
		"container_label_com_example_team": "blue",
		"container_label_note":             `say "hi" \ ☃`,
		"container_label_maintainer":       "Example <ops@example.test>",
		"container_env_APP_Region":         "north",
		"container_env_HOSTNAME":           "web-0",
	}
	usage, err := metrics.One("container_memory_usage_bytes", web)
	if err != nil {
		t.Fatal(err)
	}
	got := maps.Clone(usage.Labels)
	delete(got, "container_label_io_containerd_image_config_stop_signal") // Some versions of ctr add it.
	if !maps.Equal(got, want) {
		t.Errorf("the labels are\n%v, want\n%v", got, want)
	}
	if all, labelled := metrics.Select("", lab.Labels{"id": want["id"]}), metrics.Select("", want); len(all) != len(labelled) {
		t.Errorf("of the container's %d series, only %d have all its labels", len(all), len(labelled))
	}
	if stamped := metrics.Where(func(s lab.Series) bool { return !s.Time.IsZero() }); len(stamped) > 0 {
		t.Errorf("samples carry timestamps:\n%v", stamped)
	}
}

func testKnownLoad(t *testing.T, exporter *lab.Exporter) {
	// dd fills its one buffer, and then blocks on a pipe that nobody reads.
	lab.Ctr{}.Run(t, "load", nil, "sh", "-c", "dd if=/dev/zero bs=50M count=1 | sleep 86400 & while :; do :; done")
	defer lab.Ctr{}.Remove(t, "load")
	load := lab.Labels{"name": "load"}
	metrics := exporter.Await(t, "container_memory_rss", load, lab.Between(50<<20, 53<<20))
	metrics.Expect(t, "container_memory_working_set_bytes", load, lab.Between(50<<20, 58<<20))
	metrics.Expect(t, "container_memory_usage_bytes", load, lab.Between(50<<20, 58<<20))
	metrics.Expect(t, "container_spec_memory_limit_bytes", load, lab.Is(0))
	if err := metrics.CheckAbsent("container_spec_cpu_quota", load); err != nil {
		t.Error(err)
	}

	// A busy loop wants one core. On a busy machine it spends a part of that waiting
	// for its turn, which the scheduler counts apart from any cgroup.
	pid := taskPID(t, "load")
	sample := func() float64 {
		return exporter.Scrape(t).Select("container_cpu_usage_seconds_total", load).Sum() + secondsInRunQueue(t, pid)
	}
	lab.Eventually(t, func() error {
		first, start := sample(), time.Now()
		time.Sleep(2 * time.Second) // The window of the rate.
		if cores := (sample() - first) / time.Since(start).Seconds(); !lab.Between(0.9, 1.1).Holds(cores) {
			return fmt.Errorf("a busy loop shows as %.2f cores", cores)
		}
		return nil
	})
}

func taskPID(t *testing.T, id string) string {
	t.Helper()
	for line := range strings.Lines(lab.Ctr{}.Command(t, "tasks", "list")) {
		if fields := strings.Fields(line); fields[0] == id {
			return fields[1]
		}
	}
	t.Fatalf("%s has no task", id)
	return ""
}

func secondsInRunQueue(t *testing.T, pid string) float64 {
	t.Helper()
	stat, err := os.ReadFile("/proc/" + pid + "/schedstat")
	if os.IsNotExist(err) {
		return 0 // This kernel does not count it, so the test needs a moment with a free core.
	}
	var running, waiting time.Duration
	if _, err := fmt.Sscan(string(stat), &running, &waiting); err != nil {
		t.Fatal(err)
	}
	return waiting.Seconds()
}

func testSameIDInTwoNamespaces(t *testing.T, exporter *lab.Exporter) {
	twin := func(namespace string) lab.Labels {
		return lab.Labels{"id": "/" + namespace + "/twin", "name": "twin", "container_label_home": namespace}
	}
	for _, namespace := range []string{"red", "green"} {
		lab.Ctr{Namespace: namespace}.Run(t, "twin", []string{"--label=home=" + namespace})
		exporter.Await(t, "container_memory_usage_bytes", twin(namespace), lab.AtLeast(1))
	}
	// One that starts now learns of them from a listing, not from events.
	lab.StartExporter(t).Until(t, func(m lab.Metrics) error {
		if ids := m.Select("container_memory_usage_bytes", lab.Labels{"name": "twin"}).LabelValues("id"); len(ids) != 2 {
			return fmt.Errorf("the twins are %v", ids)
		}
		return nil
	})
	lab.Ctr{Namespace: "red"}.Remove(t, "twin")
	exporter.AwaitAbsent(t, "container_memory_usage_bytes", twin("red")).
		Expect(t, "container_memory_usage_bytes", twin("green"), lab.AtLeast(1))
}

// The median forgives a stall of the machine, but not an exporter that polls.
func testNamedWithinASecond(t *testing.T, exporter *lab.Exporter) {
	const containers = 7
	var late []time.Duration
	for i := range containers {
		id := "new-" + strconv.Itoa(i)
		lab.Ctr{}.Run(t, id, nil)
		start := time.Now()
		exporter.Await(t, "container_memory_usage_bytes", lab.Labels{"name": id}, lab.Present())
		if took := time.Since(start); took > time.Second {
			late = append(late, took)
		}
	}
	if len(late) > containers/2 {
		t.Errorf("of %d containers, these were named late: %v", containers, late)
	}
}
