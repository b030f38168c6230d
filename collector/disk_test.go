package collector

import (
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/node"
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
