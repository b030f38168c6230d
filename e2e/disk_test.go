package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

const (
	layerUsage    = "container_fs_usage_bytes"
	logSize       = "container_log_size_bytes"
	volumeContent = "container_volume_content_bytes"
)

// fillDisk writes 1 MiB to its layer, 2 MiB to /data, and about 3 MB of output.
const fillDisk = `head -c 1048576 /dev/zero >/tmp/layer; mkdir -p /data/sub; head -c 2097152 /dev/zero >/data/sub/file
yes $(printf %01000d 0) | head -n 3000; echo written`

// du returns what the files that a shell pattern matches take together.
func du(t *testing.T, pattern string) float64 {
	t.Helper()
	total := lab.Command(t, "sh", "-c", "sync; du --block-size=1 --total --summarize "+pattern+" | tail -n 1 | cut -f 1")
	bytes, err := strconv.ParseFloat(total, 64)
	if noError(t, err); bytes == 0 {
		t.Fatalf("%s takes no space", pattern)
	}
	return bytes
}

// awaitWritten must come before the exporter starts, as that measures at most once a minute.
func awaitWritten(t *testing.T, logsCommand ...string) {
	t.Helper()
	awaitOutput(t, "written", logsCommand[0], logsCommand[1:]...)
}

// upperDirOf returns the writable layer of a running process's container.
func upperDirOf(t *testing.T, pid string) string {
	t.Helper()
	_, rest, _ := strings.Cut(lab.Command(t, "findmnt", "--noheadings", "--task", pid, "--output=FS-OPTIONS", "/"), "upperdir=")
	dir, _, _ := strings.Cut(rest, ",")
	return dir
}

// mountNew mounts a new file system until the test ends. format is its mkfs, without the file.
func mountNew(t *testing.T, dir, size, options string, format ...string) {
	t.Helper()
	image := filepath.Join(t.TempDir(), "disk")
	if lab.InGuest() { // Its temporary files are in memory.
		image = "/data/" + strings.ReplaceAll(dir, "/", "-")
	}
	lab.Command(t, "truncate", "--size", size, image)
	lab.Command(t, format[0], append(format[1:], image)...)
	lab.Command(t, "mount", "--mkdir", "--options", "loop,"+options, image, dir)
	t.Cleanup(func() { _, _ = lab.Try("umount", "--lazy", dir) }) // A runtime may have unmounted it.
}

func TestDiskUseUnderDocker(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Sandbox | lab.Latest}, func(t *testing.T) {
		lab.StartDocker(t)
		bound, flagged := t.TempDir(), t.TempDir()
		lab.Command(t, "cp", "/etc/passwd", flagged) // On a tmpfs, an empty directory takes no space.
		run := func(name string, flags ...string) (dir, layer string) {
			id := lab.DockerRun(t, name, append(flags, "--network=none"), "sh", "-c", fillDisk+"; exec sleep 600")
			awaitWritten(t, "docker", "logs", "--tail=1", name)
			return "/var/lib/docker/containers/" + id, upperDirOf(t, lab.Docker(t, "inspect", "--format={{.State.Pid}}", name))
		}
		web, webLayer := run("web", "--volume=shared:/data", "--volume="+bound+":/bound", "--volume="+flagged+":/flagged", "--log-opt=max-size=1m", "--log-opt=max-file=5")
		local, _ := run("local", "--volume=/data", "--log-driver=local")
		stopped, stoppedLayer := run("stopped", "--volume=own:/data")
		lab.Docker(t, "exec", "stopped", "dd", "if=/dev/zero", "of=/data/more", "bs=1M", "count=20")
		lab.Docker(t, "kill", "stopped")
		lab.DockerRun(t, "silent", []string{"--network=none", "--log-driver=none", "--volume=shared:/other"})
		exporter := lab.StartExporter(t, "--disk.measure-bind-mounts="+flagged)
		named := func(name string) lab.Labels { return lab.Labels{"name": name} }

		t.Run("logs", func(t *testing.T) {
			exporter.Await(t, logSize, named("web"), lab.Is(du(t, web+"/*-json.log*")))
			exporter.Await(t, logSize, named("local"), lab.Is(du(t, local+"/local-logs/*")))
			noError(t, exporter.Await(t, layerUsage, named("silent"), lab.Present()).CheckAbsent(logSize, named("silent")))
			exporter.Await(t, layerUsage, named("web"), lab.Is(du(t, webLayer+" "+web+"/*-json.log*")))
		})
		t.Run("volumes", func(t *testing.T) {
			shared := lab.Is(du(t, "/var/lib/docker/volumes/shared/_data"))
			exporter.Await(t, volumeContent, lab.Labels{"name": "web", "volume": "shared", "mountpoint": "/data"}, shared)
			exporter.Await(t, volumeContent, lab.Labels{"name": "silent", "volume": "shared", "mountpoint": "/other"}, shared)
			anonymous := lab.Docker(t, "inspect", "--format={{(index .Mounts 0).Name}}", "local")
			exporter.Await(t, volumeContent, lab.Labels{"name": "local", "volume": anonymous}, lab.Is(du(t, "/var/lib/docker/volumes/"+anonymous+"/_data")))
			metrics := exporter.Await(t, volumeContent, lab.Labels{"volume": flagged}, lab.Is(du(t, flagged)))
			noError(t, metrics.CheckAbsent(volumeContent, lab.Labels{"mountpoint": "/bound"}))
		})
		t.Run("a stopped container", func(t *testing.T) {
			exporter.Await(t, logSize, named("stopped"), lab.Is(du(t, stopped+"/*-json.log*")))
			exporter.Await(t, layerUsage, named("stopped"), lab.Is(du(t, stoppedLayer+" "+stopped+"/*-json.log*")))
			exporter.Await(t, volumeContent, named("stopped"), lab.Is(du(t, "/var/lib/docker/volumes/own/_data")))
		})
		t.Run("status ranks by disk", func(t *testing.T) {
			table, _ := lab.Try(lab.Binary(t), "status", "--sort=disk", exporter.Address) // It exits 1 if this machine's disk is full.
			if rows := strings.Split(table, "\n"); len(rows) < 2 || !strings.HasPrefix(rows[1], "stopped ") || !strings.Contains(rows[1], " 26 MiB ") {
				t.Errorf("the table is\n%s", table)
			}
		})
		if failures := exporter.Scrape(t).Select("container_exporter_errors_total", nil).Sum(); failures > 0 {
			t.Errorf("%v errors", failures)
		}
	})
}

// TestLogsFillTheirOwnDisk has the logs apart from the layers, as Docker 29 does by default.
func TestLogsFillTheirOwnDisk(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		mountNew(t, "/var/lib/docker/containers", "16M", "rw", "mkfs.ext4", "-q", "-m0")
		lab.StartDocker(t)
		lab.DockerRun(t, "quiet", []string{"--network=none"})
		id := lab.DockerRun(t, "chatty", []string{"--network=none"}, "sh", "-c", "yes $(printf %01000d 0) | head -n 12500; echo written; sleep 600")
		awaitWritten(t, "docker", "logs", "--tail=1", "chatty")
		exporter, chatty := lab.StartExporter(t), lab.Labels{"name": "chatty"}
		exporter.Await(t, "container_condition", lab.Labels{"name": "quiet", "condition": "DiskWatermarkHigh", "reason": "Logs"}, lab.Is(1))
		exporter.Await(t, logSize, chatty, lab.Is(du(t, "/var/lib/docker/containers/"+id+"/*.log")))
		exporter.Await(t, layerUsage, chatty, lab.Between(1, 1<<20))
		expectExit(t, 1, []string{"status", exporter.Address}, "the largest user is the log of chatty, with 13 MiB")
	})
}

func TestLayersInPlainDirectories(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		lab.StartDocker(t, "--storage-driver=vfs")
		lab.DockerRun(t, "vfs", []string{"--network=none", "--log-driver=none"})
		lab.Ctr{}.Command(t, "images", "import", "--no-unpack", lab.ImageArchive(t)) // containerd 2 would unpack only for its default snapshotter.
		lab.Ctr{}.Run(t, "native", []string{"--snapshotter=native"})
		exporter := lab.StartExporter(t)
		exporter.Await(t, layerUsage, lab.Labels{"name": "vfs"}, lab.Is(du(t, "/var/lib/docker/vfs/dir/$(cat /var/lib/docker/image/vfs/layerdb/mounts/*/mount-id)")))
		native := lab.Is(du(t, `$(ctr snapshots --snapshotter=native mounts / native | cut -d " " -f 4)`))
		exporter.Await(t, layerUsage, lab.Labels{"name": "native"}, native)
		lab.Ctr{}.Command(t, "tasks", "delete", "--force", "native")
		lab.StartExporter(t).Await(t, layerUsage, lab.Labels{"name": "native"}, native)
	})
}

// TestFileSystems needs the guest's kernel, for XFS, btrfs and the device mapper.
func TestFileSystems(t *testing.T) {
	lab.Run(t, lab.Node{On: lab.Guest}, func(t *testing.T) {
		mountNew(t, "/var/lib/docker", "300M", "prjquota", "mkfs.xfs", "-q")
		mountNew(t, "/var/lib/containerd/io.containerd.snapshotter.v1.btrfs", "120M", "rw", "mkfs.btrfs", "-q")
		mapped := mountMapped(t, "vg-lv")
		lab.StartContainerd(t)
		docker := lab.StartDockerOnGraphDriver(t)
		defer docker.Stop(t)
		const fill = "dd if=/dev/zero of=$0/file bs=1M; echo written; sleep 600"
		for _, volume := range []string{"empty", "full"} {
			lab.Docker(t, "volume", "create", "--opt=size=10M", volume)
		}
		lab.DockerRun(t, "full-volume", []string{"--network=none", "--volume=full:/data"}, "sh", "-c", fill, "/data")
		lab.DockerRun(t, "full-layer", []string{"--network=none", "--storage-opt=size=20M"}, "sh", "-c", fill, "/tmp")
		lab.DockerRun(t, "neighbour", []string{"--network=none", "--volume=empty:/data", "--volume=" + mapped + "/sub:/mapped"})
		defer lab.Docker(t, "rm", "--force", "full-volume", "full-layer", "neighbour")
		for _, name := range []string{"full-volume", "full-layer"} {
			awaitWritten(t, "docker", "logs", name)
		}
		exporter := lab.StartExporter(t)

		t.Run("project quotas", func(t *testing.T) {
			full := lab.Labels{"name": "full-volume", "mountpoint": "/data"}
			metrics := exporter.Await(t, "container_volume_size_bytes", full, lab.Is(10<<20))
			metrics.Expect(t, volumeContent, full, lab.Between(9<<20, 10<<20))
			metrics.Expect(t, "container_condition", lab.Labels{"name": "full-volume", "condition": "DiskWatermarkHigh", "reason": "Volume", "device": ""}, lab.Is(1))
			metrics.Expect(t, "container_fs_limit_bytes", lab.Labels{"name": "full-layer"}, lab.Is(20<<20))
			metrics.Expect(t, layerUsage, lab.Labels{"name": "full-layer"}, lab.Between(19<<20, 20<<20))
			metrics.Expect(t, "container_condition", lab.Labels{"name": "full-layer", "condition": "DiskWatermarkHigh", "reason": "WritableLayer"}, lab.Is(1))
			metrics.Expect(t, "container_volume_used_bytes", lab.Labels{"name": "neighbour", "mountpoint": "/data"}, lab.Is(0))
			metrics.Expect(t, "container_fs_limit_bytes", lab.Labels{"name": "neighbour"}, lab.AtLeast(200<<20))
			noError(t, metrics.CheckAbsent("container_condition", lab.Labels{"name": "neighbour"}))
		})
		t.Run("a mapped device has one name", func(t *testing.T) {
			metrics := exporter.Scrape(t)
			for _, family := range []string{layerUsage, "container_fs_writes_bytes_total", "container_fs_writes_total", "container_fs_io_time_seconds_total"} {
				metrics.Expect(t, family, lab.Labels{"id": "/", "device": "/dev/mapper/vg-lv"}, lab.AtLeast(0))
			}
			noError(t, metrics.CheckAbsent("", lab.Labels{"device": "/dev/dm-0"}))
		})
		t.Run("a stuck disk delays no other", func(t *testing.T) {
			// The journal keeps what it wrote in memory until a freeze empties it.
			lab.Command(t, "sh", "-ec", `cd $0; mkdir $(seq -f sub/%g 50); fsfreeze -f .; fsfreeze -u .
				echo 3 >/proc/sys/vm/drop_caches; dmsetup suspend --nolockfs --noudevsync vg-lv`, mapped)
			exporter := lab.StartExporter(t, "--disk.measure-bind-mounts="+mapped)
			defer lab.Try("dmsetup", "resume", "--noudevsync", "vg-lv") //nolint:errcheck // It is for a test that fails before it resumes.
			onMapped := lab.Labels{"name": "neighbour", "mountpoint": "/mapped"}
			exporter.Await(t, "container_volume_size_bytes", onMapped, lab.Present())
			lab.DockerRun(t, "later", []string{"--network=none"})
			defer lab.Try("docker", "rm", "--force", "later") //nolint:errcheck // The node is reset anyway.
			noError(t, exporter.Await(t, layerUsage, lab.Labels{"name": "later"}, lab.Present()).CheckAbsent(volumeContent, onMapped))
			lab.Command(t, "dmsetup", "resume", "--noudevsync", "vg-lv")
			exporter.Await(t, volumeContent, onMapped, lab.Is(du(t, mapped+"/sub")))
		})
		t.Run("btrfs", func(t *testing.T) {
			// From containerd 2, the daemon unpacks an import unless told otherwise, and only for its default snapshotter.
			lab.Ctr{}.Command(t, "images", "import", "--local", "--snapshotter=btrfs", lab.ImageArchive(t))
			lab.Ctr{}.Run(t, "subvolume", []string{"--snapshotter=btrfs"})
			defer lab.Ctr{}.Remove(t, "subvolume")
			exporter.Await(t, layerUsage, lab.Labels{"name": "subvolume"}, lab.Is(du(t, "/var/lib/containerd/io.containerd.snapshotter.v1.btrfs/active/*")))
		})
	})
}

// mountMapped mounts a device of the device mapper, as LVM makes them. It has files in sub/dir.
func mountMapped(t *testing.T, name string) (dir string) {
	t.Helper()
	dir = "/data/" + name
	t.Cleanup(func() {
		lab.Command(t, "sh", "-c", `umount --lazy "$1"; dmsetup remove --noudevsync --deferred "$0"; losetup --detach-all`, name, dir)
	})
	lab.Command(t, "sh", "-ec", `truncate --size=16M "$1.img"; modprobe dm_mod
		dmsetup create --noudevsync "$0" --table "0 32768 linear $(losetup --find --show "$1.img") 0"; dmsetup mknodes
		mkfs.ext4 -q "/dev/mapper/$0"; mount --mkdir "/dev/mapper/$0" "$1"; mkdir -p "$1/sub/dir"; echo x >"$1/sub/dir/file"; sync`, name, dir)
	return dir
}

// TestColdWalkFoolsNoAlert walks enough files to fill the exporter's cgroup with the kernel's caches.
func TestColdWalkFoolsNoAlert(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const files, limit = 80_000, 80 << 20
		volume := t.TempDir()
		mountNew(t, volume, "200M", "rw", "mkfs.ext4", "-q", fmt.Sprint("-N", 2*files))
		noError(t, os.Mkdir(volume+"/files", 0o755))
		for i := range files {
			noError(t, os.WriteFile(fmt.Sprint(volume, "/files/", i), nil, 0o644))
		}
		// A file system that is mounted anew has no cache.
		lab.Command(t, "sh", "-ec", `image=$(losetup --noheadings --output=BACK-FILE $(findmnt --noheadings --output=SOURCE "$0")); umount "$0"; mount -o loop "$image" "$0"`, volume)

		lab.StartDocker(t)
		lab.DockerRun(t, "hoarder", []string{"--network=none", "--volume=" + volume + "/files:/files"})
		lab.DockerRun(t, "exporter", []string{
			"--network=host", fmt.Sprint("--memory=", limit), mountedExporter(t), "--volume=/:/rootfs:ro", "--volume=/var/run:/var/run", "--volume=/sys:/sys:ro",
		}, "container_exporter", "--web.listen-address=127.0.0.1:8080", "--disk.measure-bind-mounts="+volume)
		exporter, self := awaitListening(t, "127.0.0.1:8080"), lab.Labels{"name": "exporter"}
		// The walk need not end: its share of the time can make that take minutes on a slow machine.
		exporter.Until(t, func(metrics lab.Metrics) error {
			if err := metrics.Check("container_memory_working_set_bytes", self, lab.AtLeast(0.7*limit)); err != nil {
				return err
			}
			return metrics.Check("container_memory_kernel_usage", self, lab.AtLeast(0.25*limit))
		})

		metrics := exporter.Scrape(t)
		alerted := metrics.Value(t, "container_memory_unreclaimable_bytes", self) / limit
		own := metrics.Value(t, "container_memory_rss", self) / limit
		t.Logf("of the limit, the program's own memory is %.2f, and the alert sees %.2f", own, alerted)
		if alerted > own+0.15 {
			t.Error("want an alert that sees little but the program's own memory")
		}
	})
}
