package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"container_exporter/e2e/lab"
)

// inotifyInstance is one of a process's, as /proc/PID/fdinfo shows it. See proc_pid_fdinfo(5).
type inotifyInstance struct {
	// isAwaited is true if an epoll instance has it, so that each of its events wakes the process.
	isAwaited bool
	// masks has the mask of each watched inode.
	masks map[inode]uint64
}

type inode struct{ device, number uint64 }

func inodeOf(t *testing.T, file string) inode {
	t.Helper()
	var stat syscall.Stat_t
	noError(t, syscall.Stat(file, &stat))
	// fdinfo has the kernel's own encoding of a device, with 20 bits for the minor number.
	major := stat.Dev >> 8 & 0xfff
	minor := stat.Dev&0xff | stat.Dev>>12&0xfff00
	return inode{device: major<<20 | minor, number: stat.Ino}
}

var (
	epollTarget  = regexp.MustCompile(`(?m)^tfd:\s*(\d+) `)
	inotifyWatch = regexp.MustCompile(`(?m)^inotify wd:\w+ ino:(\w+) sdev:(\w+) mask:(\w+) `)
)

func inotifyInstances(t *testing.T, pid int) (instances []inotifyInstance) {
	t.Helper()
	hex := func(digits string) uint64 {
		n, err := strconv.ParseUint(digits, 16, 64)
		noError(t, err)
		return n
	}
	dir := fmt.Sprint("/proc/", pid)
	descriptors, err := os.ReadDir(dir + "/fd")
	noError(t, err)
	awaited := map[string]bool{}
	infos := map[string]string{}
	for _, fd := range descriptors {
		kind, _ := os.Readlink(dir + "/fd/" + fd.Name()) // It may have been closed since.
		info, _ := os.ReadFile(dir + "/fdinfo/" + fd.Name())
		if kind == "anon_inode:inotify" {
			infos[fd.Name()] = string(info)
		}
		for _, target := range epollTarget.FindAllStringSubmatch(string(info), -1) {
			awaited[target[1]] = true
		}
	}
	for fd, info := range infos {
		instance := inotifyInstance{isAwaited: awaited[fd], masks: map[inode]uint64{}}
		for _, watch := range inotifyWatch.FindAllStringSubmatch(info, -1) {
			instance.masks[inode{device: hex(watch[2]), number: hex(watch[1])}] = hex(watch[3])
		}
		instances = append(instances, instance)
	}
	return instances
}

// wakingEvents returns the mask of the events in a directory that wake the exporter.
func wakingEvents(t *testing.T, exporter *lab.Exporter, dir string) (mask uint64) {
	t.Helper()
	watched := inodeOf(t, dir)
	for _, instance := range inotifyInstances(t, exporter.PID()) {
		if instance.isAwaited {
			mask |= instance.masks[watched]
		}
	}
	return mask
}

func awaitWatch(t *testing.T, exporter *lab.Exporter, dir string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if wakingEvents(t, exporter, dir)&syscall.IN_CREATE == 0 {
			return errors.New("the exporter does not wait for what is made in " + dir)
		}
		return nil
	})
}

func TestWhatWakesTheExporter(t *testing.T) {
	lab.Run(t, lab.Node{Needs: []string{"podman"}}, func(t *testing.T) {
		slice := makeCgroup(t, filepath.Join(hierarchyOf("cpuacct"), "some.slice"))
		// The lab has Podman installed, which an empty root hides.
		startWithoutPodman := func(t *testing.T) (exporter *lab.Exporter, rootfs string) {
			rootfs = t.TempDir()
			return lab.StartExporter(t, "--path.rootfs="+rootfs), rootfs
		}

		t.Run("nothing without Podman or CRI-O, until Podman is installed", func(t *testing.T) {
			exporter, rootfs := startWithoutPodman(t)
			exporter.Scrape(t).Expect(t, "container_exporter_inotify_watches", nil, lab.AtLeast(1))
			instances := inotifyInstances(t, exporter.PID())
			if len(instances) != 1 || instances[0].isAwaited {
				t.Fatalf("want only the scrape's inotify instance, which is not waited for; got %+v", instances)
			}
			noError(t, os.MkdirAll(rootfs+"/usr/bin", 0o755))
			noError(t, os.WriteFile(rootfs+"/usr/bin/podman", nil, 0o755))
			awaitWatch(t, exporter, slice)
		})

		t.Run("a user's first command of a Podman that is installed elsewhere", func(t *testing.T) {
			exporter, rootfs := startWithoutPodman(t)
			noError(t, os.MkdirAll(rootfs+"/run/user/1000/libpod", 0o755))
			lab.Command(t, "chown", "--recursive", "1000", rootfs+"/run/user/1000")
			awaitWatch(t, exporter, slice)
		})

		t.Run("a scrape finds a Podman that left no sign", func(t *testing.T) {
			exporter, _ := startWithoutPodman(t)
			makeCgroup(t, filepath.Join(slice, "libpod-"+strings.Repeat("a", 64)+".scope"))
			exporter.Scrape(t)
			awaitWatch(t, exporter, slice)
		})

		t.Run("with Podman, only cgroups that come and go", func(t *testing.T) {
			exporter := lab.StartExporter(t)
			exporter.Scrape(t)
			const comeAndGo = syscall.IN_CREATE | syscall.IN_DELETE | syscall.IN_MOVE
			for _, dir := range []string{hierarchyOf("cpuacct"), slice} {
				if got := wakingEvents(t, exporter, dir) & syscall.IN_ALL_EVENTS; got != comeAndGo {
					t.Errorf("the events %#x in %s wake it, want %#x", got, dir, comeAndGo)
				}
			}

			// Only an exporter that has found the container watches conmon's files, and nothing scrapes it.
			lab.Command(t, "podman", "load", "--quiet", "--input", lab.ImageArchive(t))
			plainPodman().start(t, "first", nil, "sleep 600")
			awaitWatch(t, exporter, "/run/libpod/exits")
		})
	})
}
