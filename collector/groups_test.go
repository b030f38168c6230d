package collector

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/relabel"
)

func TestSchedCountsThreadsThatEndAndMove(t *testing.T) {
	n := newNode(t)
	n.check(os.Symlink(fmt.Sprint(os.Getpid()), filepath.Join(n.root, "proc/self")))
	n.process(os.Getpid(), "/", "")
	thread := func(pid, id, slices int) {
		n.write(fmt.Sprintf("proc/%d/task/%d/schedstat", pid, id), fmt.Sprintf("0 0 %d\n", slices))
	}
	n.cgroup("/a", nil)
	n.cgroup("/a/b", files{"cgroup.procs": "7\n"})
	thread(7, 7, 1)
	thread(7, 8, 10)
	n.start(relabel.Raw, Config{Groups: []Group{Sched}})
	expect := func(a, b float64) {
		t.Helper()
		const family = "container_cpu_schedstat_run_periods_total"
		n.scrape().expect(t, series{family + `{id="/a"}`: a, family + `{id="/a/b"}`: b})
	}
	expect(11, 11)

	n.check(os.RemoveAll(filepath.Join(n.root, "proc/7/task/8")))
	thread(7, 7, 3)
	expect(13, 13)

	n.cgroup("/a", files{"cgroup.procs": "7\n"})
	n.cgroup("/a/b", nil)
	thread(7, 7, 4)
	thread(7, 8, 2) // It is a new thread with the old id.
	expect(16, 13)
}

// It has two sockets on one NUMA node, so that each core's number comes twice, and NUMA node 1 is offline.
func TestTopology(t *testing.T) {
	n := newNode(t)
	for cpu := range 2 {
		for name, content := range (files{
			"topology/core_id": "0", "topology/physical_package_id": fmt.Sprint(cpu), "node0/x": "",
			"cache/index0/level": "1", "cache/index0/type": "Data", "cache/index0/size": "32K", "cache/index0/shared_cpu_list": fmt.Sprint(cpu),
			"cache/index3/level": "3", "cache/index3/type": "Unified", "cache/index3/size": "1024K", "cache/index3/shared_cpu_list": "0-1",
		}) {
			n.write(fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name), content+"\n")
		}
	}
	for name, content := range (files{
		"online": "0,2", "node0/distance": "10 21", "node0/meminfo": "Node 0 MemTotal:       4 kB", "node0/hugepages/hugepages-2048kB/nr_hugepages": "3",
	}) {
		n.write("sys/devices/system/node/"+name, content+"\n")
	}
	n.start(relabel.Raw, Config{Groups: []Group{CPUTopology}})
	got := n.scrape()
	got.expect(t, series{
		`machine_cpu_cache_capacity_bytes{core_id="0",level="1",node_id="0",type="Data"}`: 32 << 10,
		`machine_cpu_cache_capacity_bytes{level="3",node_id="0",type="Unified"}`:          1 << 20,
		`machine_thread_siblings_count{core_id="0",node_id="0",thread_id="1"}`:            1,
		`machine_node_memory_capacity_bytes{node_id="0"}`:                                 4096,
		`machine_node_hugepages_count{node_id="0",page_size="2048"}`:                      3,
		`machine_node_distance{node_id="0",target_node_id="2"}`:                           21,
	})
	got.expectNone(t, "machine_node_memory_capacity_bytes", `node_id="2"`)
}

func TestPeaksExpireASliceAtATime(t *testing.T) {
	var w peakWindow
	w.in(0).raise(peak{workingSet: cgroupfs.Known(9)})
	w.in(0).raise(peak{workingSet: cgroupfs.Known(2), cpu: cgroupfs.Known(0)})
	w.in(5).raise(peak{workingSet: cgroupfs.Known(4)})
	for slice, want := range map[int64]peak{
		windowSlices: {cgroupfs.Known(9), cgroupfs.Known(0)}, windowSlices + 1: {workingSet: cgroupfs.Known(4)}, windowSlices + 6: {},
	} {
		if got := w.highest(slice); got != want {
			t.Errorf("in slice %d: got %v, want %v", slice, got, want)
		}
	}
	if reused := w.in(windowSlices + 1); *reused != (peak{}) {
		t.Errorf("a slice begins with %v", reused)
	}
}
