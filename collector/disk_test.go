package collector

import (
	"fmt"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/node"
	"container_exporter/relabel"
)

func TestLayerWaitsForTheLogsThatItIncludes(t *testing.T) {
	dir := &disk.Directory{Filesystem: &disk.Filesystem{}}
	layer := disk.Measured{Directory: dir, Size: cgroupfs.Known(10)}
	for name, c := range map[string]struct {
		runtime node.Runtime
		logs    disk.Measured
		want    value
	}{
		"measured logs":           {node.Docker, disk.Measured{Directory: dir, Size: cgroupfs.Known(5)}, cgroupfs.Known(15)},
		"logs without a file":     {node.Docker, disk.Measured{Directory: dir}, cgroupfs.Known(10)},
		"logs yet to be measured": {node.Docker, disk.Measured{Directory: dir, IsPending: true}, value{}},
		"logs that are not in it": {node.Containerd, disk.Measured{Directory: dir, IsPending: true}, cgroupfs.Known(10)},
	} {
		container := &node.Container{Record: &node.Record{Runtime: c.runtime}}
		if got := layerUsage(container, &layer, &c.logs); got != c.want {
			t.Errorf("with %s, got %v, want %v", name, got, c.want)
		}
	}
}

func TestIOOfV1OutlastsARemovedChild(t *testing.T) {
	n, containers := copyFixture(t, "hybrid")
	n.start(relabel.Raw, Config{Groups: []Group{DiskIO}}, containers...)
	for _, step := range []struct{ read, want int }{{500, 500}, {700, 700}, {100, 700}, {150, 750}} {
		n.write("sys/fs/cgroup/blkio/kubepods.slice/blkio.throttle.io_service_bytes_recursive", fmt.Sprintf("9:1 Read %d\n9:1 Write 1\n", step.read))
		n.scrape().expect(t, series{`container_fs_reads_bytes_total{device="9:1",id="/kubepods.slice"}`: float64(step.want)})
	}
}
