package status

import (
	"reflect"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
)

func measured(bytes uint64) disk.Measured {
	return disk.Measured{Directory: new(disk.Directory), Size: cgroupfs.Known(bytes)}
}

func volumes(directories ...disk.Measured) (mounted []disk.MeasuredVolume) {
	for _, d := range directories {
		mounted = append(mounted, disk.MeasuredVolume{Measured: d})
	}
	return mounted
}

func containersWith(spaces ...disk.Space) (containers []Container) {
	var readings []ContainerReading
	for i := range spaces {
		readings = append(readings, ContainerReading{Space: &spaces[i]})
	}
	shared := findSharedVolumes(readings)
	for _, r := range readings {
		containers = append(containers, Container{Disk: describeSpace(r.Space, shared)})
	}
	return containers
}

func groupDisk(containers []Container) *Disk { return totalOf(containers).Disk }

func TestSharedVolumeCountsOnce(t *testing.T) {
	data, cache, own := measured(300), measured(300), measured(50)
	containers := containersWith(
		disk.Space{Layer: measured(1), Logs: measured(2), Volumes: volumes(data, data, own, own)},
		disk.Space{Layer: measured(4), Volumes: volumes(data, cache)},
		disk.Space{Volumes: volumes(data, cache)},
		disk.Space{},
	)
	want := &Disk{
		TotalBytes: new(uint64(353)), SharedBytes: 300, LayerBytes: new(uint64(1)), LogBytes: new(uint64(2)),
		Volumes: []Volume{{Bytes: 300, SharedID: 1}, {Bytes: 300, SharedID: 1}, {Bytes: 50}, {Bytes: 50}},
	}
	if got := containers[0].Disk; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for want, members := range map[uint64][]Container{657: containers, 353: containers[:1], 604: containers[1:], 600: containers[2:]} {
		if got := *groupDisk(members).TotalBytes; got != want {
			t.Errorf("a group takes %d bytes, want %d", got, want)
		}
	}
	if got := groupDisk(containers[3:]); got != nil {
		t.Errorf("a group with no directory takes %+v", got)
	}
}

func TestTotalIsUnknownWhileAPartIsPending(t *testing.T) {
	pending := disk.Measured{Directory: new(disk.Directory), IsPending: true}
	for name, space := range map[string]disk.Space{
		"layer":    {Layer: pending, Logs: measured(2)},
		"logs":     {Layer: measured(1), Logs: pending},
		"volume":   {Layer: measured(1), Volumes: volumes(pending, measured(3))},
		"only one": {Layer: pending},
	} {
		containers := containersWith(disk.Space{Layer: measured(8)}, space)
		if got := containers[1].Disk; got.TotalBytes != nil {
			t.Errorf("%s: the container takes %d bytes", name, *got.TotalBytes)
		}
		if got := groupDisk(containers); got != nil {
			t.Errorf("%s: the group takes %d bytes", name, *got.TotalBytes)
		}
	}
}

func TestVolumeThatIsNeverMeasuredLeavesTheTotalKnown(t *testing.T) {
	containers := containersWith(disk.Space{Layer: measured(1), Volumes: volumes(disk.Measured{Directory: new(disk.Directory)})})
	want := &Disk{TotalBytes: new(uint64(1)), LayerBytes: new(uint64(1))}
	if got := containers[0].Disk; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
