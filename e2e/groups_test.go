package e2e

// The groups that are off by default. make parity compares them with cAdvisor's.

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestOptionalGroups(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		lab.StartDocker(t)
		// It starts before any cgroup of v2 has the files of huge pages.
		exporter := lab.StartExporter(t, "-disable_metrics=percpu", "-enable_load_reader")
		lab.DockerRun(t, "server", nil, "sh", "-c", "nc -l -p 7000 -e sleep 600 & sleep 600 & kill -STOP $!; while :; do :; done & wait")
		lab.DockerRun(t, "client", []string{"--network=container:server"}, "sh", "-c", "until sleep 600 | nc 127.0.0.1 7000; do :; done")
		server := func(label, value string) lab.Labels { return lab.Labels{"name": "server", label: value} }

		t.Run("a namespace's sockets are counted once", func(t *testing.T) {
			exporter.Await(t, "container_network_advance_tcp_stats_total", server("tcp_state", "currestab"), lab.Is(2))
			m := exporter.Scrape(t) // The last may have read the sockets before they were connected.
			m.Expect(t, "container_network_advance_tcp_stats_total", server("tcp_state", "maxconn"), lab.Is(-1))
			established := server("tcp_state", "established")
			if v4, v6 := m.Select("container_network_tcp_usage_total", established), m.Select("container_network_tcp6_usage_total", established); v4.Sum()+v6.Sum() != 2 {
				t.Errorf("want both ends of one connection; got:\n%v%v", v4, v6)
			}
			noError(t, m.CheckAbsent("container_network_tcp_usage_total", lab.Labels{"name": "client"}))
		})
		t.Run("UDP", func(t *testing.T) { testUnreadDatagram(t, exporter) })
		t.Run("threads by state", func(t *testing.T) {
			exporter.Await(t, "container_tasks_state", server("state", "running"), lab.Is(1))
			exporter.Await(t, "container_tasks_state", server("state", "stopped"), lab.Is(1))
			exporter.Await(t, "container_tasks_state", server("state", "sleeping"), lab.Is(2))
		})
		t.Run("sched stays a counter", func(t *testing.T) {
			const run = "container_cpu_schedstat_run_seconds_total"
			labels := lab.Labels{"name": "server"}
			before := exporter.Await(t, run, labels, lab.AtLeast(1)).Value(t, run, labels)
			lab.Docker(t, "exec", "server", "sh", "-c", `kill -9 $(ps -o pid,ppid,stat | awk '$2 == 1 && $3 ~ /R/ {print $1}')`)
			m := exporter.Await(t, "container_tasks_state", server("state", "running"), lab.Is(0))
			m.Expect(t, run, labels, lab.Between(before, m.Value(t, "container_cpu_usage_seconds_total", labels)))
		})
		t.Run("pages and topology", func(t *testing.T) {
			m := exporter.Scrape(t)
			m.Expect(t, "container_scrape_error", nil, lab.Is(0))
			if threads := len(m.Select("machine_thread_siblings_count", nil)); float64(threads) != m.Value(t, "machine_cpu_cores", nil) {
				t.Errorf("%d threads have a place", threads)
			}
			if !lab.InGuest() {
				m.Expect(t, "container_memory_migrate", lab.Labels{"name": "server"}, lab.Is(0))
				return
			}
			anonymous := m.Value(t, "container_memory_rss", lab.Labels{"name": "server"}) / float64(os.Getpagesize())
			m.Expect(t, "container_memory_numa_pages", server("type", "anon"), lab.Between(anonymous/2, anonymous*2))
			m.Expect(t, "container_hugetlb_usage_bytes", server("pagesize", "2MB"), lab.Is(0))
		})
		if log := exporter.Log(); !strings.Contains(log, "groups=referenced_memory,resctrl") {
			t.Errorf("no warning names the groups that the flag asks for in vain:\n%s", log)
		}
	})
}

func testUnreadDatagram(t *testing.T, exporter *lab.Exporter) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	noError(t, err)
	defer socket.Close()
	_, err = socket.WriteTo([]byte("unread"), socket.LocalAddr())
	noError(t, err)
	const family = "container_network_udp_usage_total"
	m := exporter.Await(t, family, lab.Labels{"id": "/", "udp_state": "rxqueued"}, lab.AtLeast(6))
	m.Expect(t, family, lab.Labels{"id": "/", "udp_state": "txqueued"}, lab.Is(0))
	m.Expect(t, family, lab.Labels{"name": "server", "udp_state": "listen"}, lab.Is(0))
}

// TestIOCost needs cgroup v2.
func TestIOCost(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Latest}, func(t *testing.T) {
		lab.StartDocker(t)
		device, onDisk := emptyDisk(t)
		qos := `echo "$(cat /sys/class/block/${0#/dev/}/dev) enable=$1" >/sys/fs/cgroup/io.cost.qos`
		lab.Command(t, "sh", "-c", qos, device, "1")
		defer lab.Command(t, "sh", "-c", qos, device, "0")
		lab.DockerRun(t, "writer", onDisk, "sh", "-c", "dd if=/dev/zero of=/disk/data bs=1M count=8 oflag=direct; sleep 600")
		defer lab.Docker(t, "rm", "--force", "writer")
		lab.StartExporter(t).Await(t, "container_fs_io_cost_usage_seconds_total", lab.Labels{"name": "writer", "device": device}, lab.Between(1e-4, 60))
	})
}

func TestChosenFamilies(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Guest}, func(t *testing.T) {
		plainCgroup(t, "one")
		exporter := lab.StartExporter(t, "--metrics.allow=container_memory_*,go_goroutines", "--metrics.deny=container_memory_([^u]|un).*")
		m := exporter.Scrape(t)
		m.Expect(t, "container_memory_usage_bytes", lab.Labels{"id": "/one"}, lab.Present())
		if want := []string{"container_memory_usage_bytes", "go_goroutines"}; !slices.Equal(m.Names(), want) {
			t.Errorf("the families are %q, want %q", m.Names(), want)
		}
		links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", exporter.PID()))
		noError(t, err)
		var held []string
		for _, link := range links {
			if path, _ := os.Readlink(link); filepath.Base(filepath.Dir(path)) == "one" {
				held = append(held, filepath.Base(path))
			}
		}
		if len(held) != 1 || held[0] != "memory.current" && held[0] != "memory.usage_in_bytes" {
			t.Errorf("it reads %q, want the file with the usage alone", held)
		}
	})
}
