package cli

import (
	"strings"
	"testing"
	"time"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/status"
)

var filled = status.Node{
	Runtimes:   []status.Runtime{{Name: "docker", Up: true}},
	Containers: []status.Container{{Name: "api", State: "running"}},
	Storage: &status.Storage{
		Filesystems: []status.Filesystem{
			{Device: "/dev/vdb", Usage: &status.Fullness{UsedBytes: 9 << 30, AvailableBytes: 1 << 30, Ratio: 0.9}, Uses: []status.Use{
				{Runtime: "docker", Kind: "volumes", InUse: new(false), Bytes: new(uint64(6 << 30)), Largest: []status.NamedSize{
					{Name: "old-db", Bytes: 5 << 30}, {Name: "\x1b[2J\n", Bytes: 1 << 30},
				}},
				{Kind: "other", Bytes: new(uint64(2 << 30))},
				{Runtime: "docker", Kind: "images", InUse: new(true), Bytes: new(uint64(1 << 30))},
			}},
			{Device: "/dev/vdc", Uses: []status.Use{{Runtime: "docker", Kind: "build_cache", InUse: new(false)}, {Kind: "other"}}},
		},
		PendingRuntimes: []string{"podman"},
		MeasuredAt:      time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local),
	},
}

func TestOnlySortingByDiskShowsTheStorage(t *testing.T) {
	const (
		table = `NAME  STATE    RESTARTS  CPU  MEMORY  LIMIT  NET IN/OUT  READ/WRITE  DISK  PIDS  ALERT  CONDITION  REASON  MESSAGE
api   running  0         -    -       -      -           -           -     -     -      -          -       -

`
		storage = `/dev/vdb is 90% full: 9.0 GiB used, 1.0 GiB available.
SIZE       USED BY
6.0 GiB    docker volumes, unused
  5.0 GiB    old-db
  1.0 GiB    \x1b[2J\n
2.0 GiB    all else
1.0 GiB    docker images, in use

/dev/vdc does not say how full it is.
SIZE              USED BY
not yet measured  docker build cache, unused
not yet measured  all else

Not yet measured: podman.

The oldest size was measured at 03:04:05.

`
		summary = "1 container, 0 unwell.\n"
	)
	for order, want := range map[status.Order]string{status.ByDisk: table + storage + summary, status.ByStatus: table + summary} {
		var got strings.Builder
		if err := printStatus(&got, filled, &config.Config{View: status.View{Order: order}}); err != nil || got.String() != want {
			t.Errorf("by %s: got %v and\n%s", order, err, &got)
		}
	}
}

func TestStorageIsShownWithoutContainers(t *testing.T) {
	node := status.Node{Storage: filled.Storage}
	if got := bodyLines(node, status.View{Order: status.ByDisk}, 0)[0]; !strings.HasPrefix(got, "/dev/vdb is 90% full") {
		t.Errorf("the first line is %q", got)
	}
}
