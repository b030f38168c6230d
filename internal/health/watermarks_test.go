package health

import (
	"strings"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/node"
)

func volume(mountpoint string, used, available uint64) Disk {
	return Disk{Reason: Volume, Device: "a", Mountpoint: mountpoint, Used: used, Available: available}
}

func TestWatermarks(t *testing.T) {
	for name, test := range map[string]struct {
		disks []Disk
		want  string
	}{
		"at the low mark":          {[]Disk{volume("/data", 85, 15)}, ""},
		"past the low mark":        {[]Disk{volume("/data", 87, 13)}, "DiskWatermarkLow/Volume!"},
		"past both marks":          {[]Disk{{Reason: WritableLayer, Device: "a", Used: 95, Available: 5}}, "DiskWatermarkHigh/WritableLayer!"},
		"two volumes, one disk":    {[]Disk{volume("/x", 95, 5), volume("/y", 95, 5)}, "DiskWatermarkHigh/Volume!"},
		"two limits":               {[]Disk{{Reason: Volume, Used: 87, Available: 13}, {Reason: Volume, Used: 95, Available: 5}}, "DiskWatermarkLow/Volume! DiskWatermarkHigh/Volume!"},
		"no free inode":            {[]Disk{{Reason: Volume, Device: "a", Used: 1, Available: 99, InodeShare: 1}}, "DiskWatermarkHigh/Inodes!"},
		"less space than inodes":   {[]Disk{{Reason: Volume, Device: "a", Used: 99, Available: 1, InodeShare: 0.95}}, "DiskWatermarkHigh/Volume!"},
		"a file system of no size": {[]Disk{volume("/x", 0, 0)}, ""},
	} {
		if got := describe(t, Conditions(in(node.Running), test.disks, marks, now)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestUsePastALimitIsToldInFull(t *testing.T) {
	got := watermark(in(node.Running), Disk{Reason: EphemeralStorage, Limit: "its limit", Used: 30, Excess: 20}, marks).Message
	if !strings.Contains(got, "300% of its limit") {
		t.Error(got)
	}
}

func TestSharedMemoryOfAPodIsOneAlert(t *testing.T) {
	shared := disk.Measured{Directory: &disk.Directory{Filesystem: &disk.Filesystem{}}, Usage: &disk.Usage{Size: 64, Used: 64}}
	space := &disk.Space{SharedMemory: shared}
	got := Judge([]Subject{{in(node.Running, kind(node.JobIntent)), space, nil}, {in(node.Running), space, nil}, {in(node.Running), space, nil}}, nil, marks, now)
	for i, want := range []struct {
		conditions string
		alerts     int
	}{{"DiskWatermarkHigh/SharedMemory/job", 0}, {"DiskWatermarkHigh/SharedMemory!", 1}, {"DiskWatermarkHigh/SharedMemory!", 0}} {
		if text, alerts := describe(t, got[i]), Alerting(got[i]); text != want.conditions || len(alerts) != want.alerts {
			t.Errorf("container %d: got %q and the alerts %v, want %v", i, text, alerts, want)
		}
	}
}

func TestJudgeFindsEachContainersDisks(t *testing.T) {
	full := &disk.Filesystem{}
	layer := func(size uint64) *disk.Space {
		usage := &disk.Usage{Used: 95, Available: 5}
		return &disk.Space{Layer: disk.Measured{Directory: &disk.Directory{Filesystem: full}, Device: "a", Usage: usage, Size: cgroupfs.Known(size)}}
	}
	limited := in(node.Running, podStatus(node.PodStatus{StorageLimit: 34}))
	sibling := in(node.Exited, status(node.ContainerStatus{}), func(c *node.Container) { c.Pod = limited.Pod })
	hog := in(node.Exited, func(c *node.Container) { c.Name = "hog" })
	got := Judge([]Subject{{limited, layer(10), nil}, {sibling, layer(20), nil}, {hog, layer(50), nil}}, nil, marks, now)
	for i, want := range []string{"DiskWatermarkHigh/WritableLayer! DiskWatermarkLow/EphemeralStorage!", "", ""} {
		if text := describe(t, got[i]); text != want {
			t.Fatalf("container %d: got %q, want %q", i, text, want)
		}
	}
	if message := got[0][0].Message; !strings.HasSuffix(message, "the writable layer of hog, with 50 B") {
		t.Error(message)
	}
}
