//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// TestLargeVolume scrapes two exporters in turn, of which one measures a volume of a million files.
func TestLargeVolume(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const files = 1_000_000
		image, volume := filepath.Join(t.TempDir(), "disk"), t.TempDir()
		lab.Command(t, "mkfs.ext4", "-q", fmt.Sprint("-N", files+files/10), image, "1G")
		lab.Command(t, "mount", "-o", "loop", image, volume)
		defer lab.Command(t, "umount", "--lazy", volume)
		for i := range files {
			dir := fmt.Sprint(volume, "/files/", i/1000)
			if i%1000 == 0 {
				check(t, os.MkdirAll(dir, 0o755))
			}
			check(t, os.WriteFile(fmt.Sprint(dir, "/", i), nil, 0o644))
		}
		lab.Command(t, "sync")
		growTree(t, 335)
		lab.StartContainerd(t)
		lab.Ctr{}.Run(t, "hoarder", []string{"--mount=type=bind,src=" + volume + "/files,dst=/files,options=rbind:rw"})

		without, with := start(t, "without the volume", lab.Binary(t)), start(t, "measuring it", lab.Binary(t), "--disk.measure-bind-mounts="+volume)
		lab.Eventually(t, without.tryScrape)
		lab.Eventually(t, with.tryScrape)
		began := time.Now()
		lab.Within(t, time.Hour, func() error {
			without.scrape(t)
			with.scrape(t)
			metrics, err := lab.Parse(with.text(t))
			check(t, err)
			return metrics.Check("container_volume_content_bytes", nil, lab.AtLeast(files))
		})
		results := &table{rows: []string{"exporter\tscrapes\tmedian scrape"}}
		for _, s := range []*subject{without, with} {
			results.add("%s\t%d\t%.1f ms", s.name, len(s.scrapes), ms(s.medianScrape()))
		}
		results.print(t)
		t.Logf("a million files were measured in %v", time.Since(began).Round(100*time.Millisecond))
	})
}
