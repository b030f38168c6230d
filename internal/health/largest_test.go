package health

import (
	"strings"
	"testing"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

func TestWatermarkNamesTheLargestUser(t *testing.T) {
	use := func(runtime node.Runtime, kind store.Kind, inUse bool, bytes uint64) disk.Use {
		return disk.Use{Purpose: disk.Purpose{Runtime: runtime, Kind: kind, InUse: inUse}, Size: cgroupfs.Known(bytes)}
	}
	for _, c := range []struct {
		use   disk.Use
		other cgroupfs.Value
		want  string
	}{
		{use(node.Docker, store.Images, false, 70), cgroupfs.Known(15), `the largest user is docker's unused images, with 70 B; "docker image prune --all" frees that`},
		{use(node.Podman, store.Images, false, 70), cgroupfs.Known(15), `the largest user is podman's unused images, with 70 B; "podman image prune --all" frees that`},
		{use(node.Containerd, store.Images, false, 70), cgroupfs.Known(15), `the largest user is containerd's unused images, with 70 B; "crictl rmi --prune" frees that`},
		{use(node.Docker, store.Images, true, 70), cgroupfs.Known(15), `the largest user is docker's images in use, with 70 B`},
		{use(node.Docker, store.BuildCache, false, 70), cgroupfs.Known(15), `the largest user is docker's build cache, with 70 B; "docker builder prune --all" frees that`},
		{use(node.Docker, store.Layers, false, 70), cgroupfs.Known(15), `the largest user is docker's layers of stopped containers, with 70 B; "docker container prune" frees that`},
		{use(node.Docker, store.Volumes, false, 70), cgroupfs.Known(15), `the largest user is docker's unused volumes, with 70 B; "docker volume rm orphan" frees the largest, with 60 B`},
		{use(node.Docker, store.Volumes, true, 70), cgroupfs.Known(15), `the largest user is docker's volumes in use, with 70 B, of which the largest is read-only, with 50 B`},
		{use(node.Docker, store.Images, true, 5), cgroupfs.Known(80), `the largest user is all else on it, with 80 B; "du -x" tells what that is; the next is docker's images in use, with 5 B`},
		{use(node.Docker, store.Images, true, 5), cgroupfs.Known(12), `the largest user is the writable layer of /web/app, with 10 B`},
		{use(node.Docker, store.Images, false, 70), cgroupfs.Value{}, `of the containers' files there, the largest user is the writable layer of /web/app, with 10 B`},
	} {
		full := &disk.Filesystem{Device: "a"}
		usage := &disk.Usage{Used: 95, Available: 5}
		account := &disk.Account{Filesystems: []disk.FilesystemAccount{{
			Filesystem: full, Usage: usage, Uses: []disk.Use{use(node.Docker, store.Logs, true, 1), c.use}, Other: c.other,
			UnusedVolumes: []disk.NamedVolume{{Runtime: node.Docker, Name: "orphan", Bytes: 60}},
			UsedVolumes:   []disk.NamedVolume{{Runtime: node.Docker, Name: "read-only", Bytes: 50}},
		}}}
		web := in(node.Running, podStatus(node.PodStatus{}), func(c *node.Container) { c.Runtime = node.Containerd })
		space := &disk.Space{Layer: disk.Measured{Directory: &disk.Directory{Filesystem: full}, Device: "a", Usage: usage, Size: cgroupfs.Known(10)}}
		message := Judge([]Subject{{web, space, nil}}, account, marks, now)[0][0].Message
		if _, got, _ := strings.Cut(message, "; "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
