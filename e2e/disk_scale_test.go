//go:build bench

package e2e

// These are what `make test-disks` runs. They take the real sizes and times.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// startWithVolumes starts a container with a volume for each count of empty files, on a disk of their own.
func startWithVolumes(t *testing.T, counts []int) (dir string) {
	t.Helper()
	dir = t.TempDir()
	files := 0
	for _, count := range counts {
		files += count + count/100 + 2
	}
	mountNew(t, dir, "3G", "rw", "mkfs.ext4", "-q", fmt.Sprint("-N", files+1000))
	flags := []string{"--network=none"}
	for i, count := range counts {
		volume := fmt.Sprint(dir, "/", i)
		for j := range count {
			if j%100 == 0 {
				noError(t, os.MkdirAll(fmt.Sprint(volume, "/", j/100), 0o755))
			}
			noError(t, os.WriteFile(fmt.Sprint(volume, "/", j/100, "/", j), nil, 0o644))
		}
		flags = append(flags, fmt.Sprintf("--volume=%s:/v/%d", volume, i))
	}
	lab.StartDocker(t)
	lab.DockerRun(t, "hoarder", flags)
	return dir
}

// expectAllSizesStay scrapes every 15 s until each volume has a size, and then for that long.
func expectAllSizesStay(t *testing.T, exporter *lab.Exporter, volumes int, stay time.Duration) {
	t.Helper()
	began := time.Now()
	var completeAt time.Time
	var oldest float64
	for range time.Tick(15 * time.Second) {
		metrics := exporter.Scrape(t)
		measured := len(metrics.Select(volumeContent, nil))
		oldest = max(oldest, metrics.Select("container_exporter_oldest_size_age_seconds", nil).Sum())
		switch {
		case measured < volumes && (!completeAt.IsZero() || time.Since(began) > 8*time.Minute):
			t.Fatalf("after %v, %d of %d volumes have a size", time.Since(began), measured, volumes)
		case measured < volumes:
		case completeAt.IsZero():
			completeAt = time.Now()
		case time.Since(completeAt) > stay:
			t.Logf("all had a size after %v, and the oldest was at most %.0f s old", completeAt.Sub(began).Round(time.Second), oldest)
			metrics.Expect(t, "container_scrape_error", nil, lab.Is(0))
			return
		}
	}
}

func TestDisksOfManyLargeVolumes(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		dir := startWithVolumes(t, slices.Repeat([]int{20_000}, 100))
		expectAllSizesStay(t, lab.StartExporter(t, "--disk.measure-bind-mounts="+dir), 100, 5*time.Minute)
	})
}

func TestDisksOfManySmallVolumesAndALargeOne(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		dir := startWithVolumes(t, append(slices.Repeat([]int{100}, 1000), 100_000))
		exporter := lab.StartExporter(t, "--disk.measure-bind-mounts="+dir)
		expectAllSizesStay(t, exporter, 1001, time.Minute)
		noError(t, os.WriteFile(dir+"/1000/new", make([]byte, 8<<20), 0o644))
		expectAllSizesStay(t, exporter, 1001, 4*time.Minute)
		exporter.Scrape(t).Expect(t, volumeContent, lab.Labels{"mountpoint": "/v/1000"}, lab.Is(du(t, dir+"/1000")))
	})
}

// The container is stopped, so that only a walk can keep the disk busy.
func TestDisksThatAreWalkedCanBeUnmounted(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		dir := startWithVolumes(t, []int{500_000})
		lab.Docker(t, "kill", "hoarder")
		exporter := lab.StartExporter(t, "--disk.measure-bind-mounts="+dir)
		exporter.Await(t, layerUsage, lab.Labels{"name": "hoarder"}, lab.Present()) // The volume's walk began with the layer's.
		isWalking := func() bool {
			open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", exporter.PID()))
			return slices.ContainsFunc(open, func(fd string) bool {
				path, _ := os.Readlink(fd)
				return strings.HasPrefix(path, dir+"/0/")
			})
		}
		for began := time.Now(); !isWalking(); {
			if time.Since(began) > lab.Patience {
				t.Fatal("no walk was seen")
			}
		}
		err := syscall.Unmount(dir, 0)
		t.Logf("the first try gave %v", err)
		if errors.Is(err, syscall.EBUSY) {
			time.Sleep(100 * time.Millisecond) // That is the time between the tries, and no wait for a condition.
			err = syscall.Unmount(dir, 0)
		}
		noError(t, err)
	})
}
