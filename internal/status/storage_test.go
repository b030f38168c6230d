package status

import (
	"encoding/json"
	"strings"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

func TestStorage(t *testing.T) {
	images := disk.Purpose{Runtime: node.Docker, Kind: store.Images, InUse: true}
	cache := disk.Purpose{Runtime: node.Docker, Kind: store.BuildCache}
	orphans := disk.Purpose{Runtime: node.Docker, Kind: store.Volumes}
	mounted := disk.Purpose{Runtime: node.Docker, Kind: store.Volumes, InUse: true}
	podmanOrphans := disk.Purpose{Runtime: node.Podman, Kind: store.Volumes}
	for name, c := range map[string]struct {
		account *disk.Account
		want    string
	}{
		"the group is off": {nil, `null`},
		"no runtime":       {&disk.Account{}, `{"totals":[],"filesystems":[]}`},
		"the largest first, and no zero": {
			&disk.Account{Filesystems: []disk.FilesystemAccount{{
				Filesystem: &disk.Filesystem{Device: "/dev/a"},
				Usage:      &disk.Usage{Size: 110, Used: 90, Available: 10},
				Uses: []disk.Use{
					{Purpose: cache, Size: cgroupfs.Known(0)},
					{Purpose: mounted, Size: cgroupfs.Known(9)},
					{Purpose: orphans, Size: cgroupfs.Known(60)},
					{Purpose: podmanOrphans, Size: cgroupfs.Known(1)},
				},
				Other: cgroupfs.Known(20),
				UnusedVolumes: []disk.NamedVolume{
					{Runtime: node.Docker, Name: "old", Bytes: 60}, {Runtime: node.Podman, Name: "tiny", Bytes: 1}, {Runtime: node.Docker, Name: "empty"},
				},
			}}},
			`{"totals":[],"filesystems":[{"device":"/dev/a","usage":{"used_bytes":90,"available_bytes":10,"used_ratio":0.9},"uses":[
				{"runtime":"docker","kind":"volumes","in_use":false,"bytes":60,"largest":[{"name":"old","bytes":60}]},
				{"kind":"other","bytes":20},
				{"runtime":"docker","kind":"volumes","in_use":true,"bytes":9},
				{"runtime":"podman","kind":"volumes","in_use":false,"bytes":1,"largest":[{"name":"tiny","bytes":1}]}]}]}`,
		},
		"the fullest first": {
			&disk.Account{Filesystems: []disk.FilesystemAccount{
				{Filesystem: &disk.Filesystem{Device: "/dev/a"}},
				{Filesystem: &disk.Filesystem{Device: "/dev/b"}, Usage: &disk.Usage{Used: 10, Available: 30}},
				{Filesystem: &disk.Filesystem{Device: "/dev/c"}, Usage: &disk.Usage{Used: 1}},
				{Filesystem: &disk.Filesystem{Device: "/dev/d"}, Usage: &disk.Usage{}},
			}},
			`{"totals":[],"filesystems":[
				{"device":"/dev/c","usage":{"used_bytes":1,"available_bytes":0,"used_ratio":1},"uses":[{"kind":"other"}]},
				{"device":"/dev/b","usage":{"used_bytes":10,"available_bytes":30,"used_ratio":0.25},"uses":[{"kind":"other"}]},
				{"device":"/dev/a","uses":[{"kind":"other"}]},
				{"device":"/dev/d","uses":[{"kind":"other"}]}]}`,
		},
		"the unknown stays, and has no size": {
			&disk.Account{
				Totals: []disk.Use{{Purpose: cache}, {Purpose: images, Size: cgroupfs.Known(5)}, {Purpose: podmanOrphans}},
				Filesystems: []disk.FilesystemAccount{{
					Filesystem: &disk.Filesystem{Device: "/dev/a"},
					Uses:       []disk.Use{{Purpose: cache}, {Purpose: images, Size: cgroupfs.Known(5)}},
				}},
			},
			`{"totals":[
				{"runtime":"docker","kind":"images","in_use":true,"bytes":5},
				{"runtime":"docker","kind":"build_cache","in_use":false},
				{"runtime":"podman","kind":"volumes","in_use":false}],
			"filesystems":[{"device":"/dev/a","uses":[
				{"runtime":"docker","kind":"images","in_use":true,"bytes":5},
				{"runtime":"docker","kind":"build_cache","in_use":false},
				{"kind":"other"}]}],
			"pending_runtimes":["podman"]}`,
		},
	} {
		got, err := json.Marshal(describeStorage(c.account))
		if want := strings.Join(strings.Fields(c.want), ""); err != nil || string(got) != want {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", name, err, got, want)
		}
	}
}
