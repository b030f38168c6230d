//go:build bench

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"container_exporter/e2e/lab"
)

// TestPictureOfThePage makes docs/page.png, in the folder that LAB_SCREENSHOTS names:
//
//	LAB_SCREENSHOTS=$PWD/../docs go test -tags bench -run TestPictureOfThePage
func TestPictureOfThePage(t *testing.T) {
	lab.Given(t, "LAB_SCREENSHOTS")
	lab.Run(t, lab.Node{Needs: []string{"chromium", "docker-compose"}}, func(t *testing.T) {
		lab.StartDocker(t)
		exporter := lab.StartExporter(t)
		const (
			hold = "head -c %dm /dev/zero >/dev/shm/held; "
			work = "while :; do head -c $$((RANDOM %% %d + 2))m /dev/zero | md5sum >/dev/null; sleep 0.5; done"
			// leak grows by 3 MiB a second.
			leak = "mkfifo /dev/shm/jobs; while :; do head -c 3m /dev/zero | tr '\\0' x; echo; sleep 1; done >/dev/shm/jobs & exec sort /dev/shm/jobs"
		)
		var services strings.Builder
		for _, s := range []struct{ name, memory, script string }{
			{"api", "256m", fmt.Sprintf(hold+work, 92, 60)},
			{"db", "512m", fmt.Sprintf("head -c 340m /dev/zero >/base; "+hold+work, 371, 20)},
			{"web", "128m", fmt.Sprintf(hold+"ping -q -i 0.02 -s 1400 api & "+work, 24, 10)},
			{"worker", "128m", leak},
		} {
			image := "shop/" + s.name + ":2.4"
			lab.Docker(t, "tag", lab.Image, image)
			fmt.Fprintf(&services, "  %s: {image: %q, command: [sh, -c, %q], mem_limit: %s, memswap_limit: %[4]s, shm_size: 512m, "+
				"restart: always, stop_signal: SIGKILL}\n", s.name, image, s.script, s.memory)
		}
		file := lab.WriteFile(t, "compose.yml", "services:\n"+services.String())
		lab.Command(t, "docker-compose", "--file", file, "--project-name=shop", "up", "--detach")

		b := openTab(t)
		inTab(b, chromedp.Steps(chromedp.EmulateViewport(1400, 1216), chromedp.Navigate(exporter.URL("/#open=shop-worker-1"))))
		b.prefer("light")
		b.expect(".endings", "OOMKilled")
		b.await(`document.querySelector(".open").row.timeline.times.length > 34`)
		b.photograph("page")
	})
}
