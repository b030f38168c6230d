package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"testing"

	"container_exporter/e2e/lab"
)

func TestPlainContainerd(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		containerd := lab.StartContainerd(t)
		exporter := lab.StartExporter(t, "--env.allow=APP_,HOSTNAME")
		t.Run("labels and limits", func(t *testing.T) { testLabelsAndLimits(t, exporter) })
		t.Run("known load", func(t *testing.T) { testKnownLoad(t, exporter) })
		if !lab.InGuest() {
			t.Run("namespaces", func(t *testing.T) { testSameIDInTwoNamespaces(t, exporter) })
			t.Run("named by an event", func(t *testing.T) { testNamedByAnEvent(t, containerd) })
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
	exporter.Await(t, "container_memory_rss", load, lab.Between(50<<20, 53<<20))
	metrics := exporter.Scrape(t) // The last may have read other files before the buffer was full.
	metrics.Expect(t, "container_memory_working_set_bytes", load, lab.Between(50<<20, 58<<20))
	metrics.Expect(t, "container_memory_usage_bytes", load, lab.Between(50<<20, 58<<20))
	metrics.Expect(t, "container_spec_memory_limit_bytes", load, lab.Is(0))
	if err := metrics.CheckAbsent("container_spec_cpu_quota", load); err != nil {
		t.Error(err)
	}

	// A scrape reads the kernel then and there, so an older value is below the first reading.
	const cgroup = cgroupPath("/default/load")
	for range 2 {
		before := cgroup.cpuSeconds(t)
		sumOfCPUs := exporter.Scrape(t).Select("container_cpu_usage_seconds_total", load).Sum()
		served := math.Round(sumOfCPUs*1e9) / 1e9 // The kernel counts whole nanoseconds, and a sum of floats does not.
		if after := cgroup.cpuSeconds(t); !lab.Between(before, after).Holds(served) {
			t.Errorf("it has used %v s of CPU, want %v to %v", served, before, after)
		}
		lab.Eventually(t, func() error {
			if cgroup.cpuSeconds(t) <= served {
				return errors.New("the busy loop has not run again")
			}
			return nil
		})
	}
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

// An exporter that nobody scrapes lists only once, and a frozen containerd cannot be listed. So
// only events can have brought the name.
func testNamedByAnEvent(t *testing.T, containerd *lab.Daemon) {
	lab.Ctr{}.Import(t)
	exporter := lab.StartExporter(t)
	expectLogLines(t, exporter, 1, "Runtime is up")
	newborn := plainContainerd().startControlled(t, "newborn")
	exitReader(exporter.PID()).awaitWatching(t, newborn, true)
	containerd.Freeze(t)
	defer containerd.Thaw(t)
	awaitRunning(t, exporter, newborn.labels)
}
