//go:build bench

package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"container_exporter/e2e/lab"
)

// TestScale grows a tree of empty cgroups under an exporter with its defaults, and under one with
// the memory limit of the manifests too.
func TestScale(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const manifestLimit = 256 << 20
		sizes := []int{335, 3350, 10_000}
		results := &table{rows: []string{"cgroups\tCPU per scrape\tscrape\tanonymous\tkernel\tof that, not reclaimable\tseries\tscrape within 256 MiB"}}
		costs := map[int]cost{}
		for _, size := range sizes {
			growTree(t, size)
			exporter := start(t, "container_exporter", lab.Binary(t))
			c := scrapeOften(t, exporter)
			series, _ := exporter.contents(t)
			exporter.reclaim(t)
			pinned := exporter.kernelMiB(t)
			exporter.process.Kill()
			exporter.reclaim(t)

			limited := startWithin(t, manifestLimit, "container_exporter", lab.Binary(t))
			results.add("%d\t%.1f ms\t%.1f ms\t%.1f MiB\t%.1f MiB\t%.1f MiB\t%d\t%.1f ms",
				size, ms(c.cpu), ms(c.scrape), c.anonymous, c.kernel, pinned, series, ms(scrapeOften(t, limited).scrape))
			limited.process.Kill()
			limited.reclaim(t)
			costs[size] = c
		}
		results.print(t)

		middle, large := costs[sizes[1]], costs[sizes[2]]
		growth := float64(sizes[2]) / float64(sizes[1])
		targets := newTargets()
		targets.target("CPU per cgroup, 10,000 / 3,350", ms(large.cpu)/ms(middle.cpu)/growth, 1.2, asFactor)
		targets.target("anonymous memory, 10,000 / 3,350", large.anonymous/middle.anonymous, growth, asFactor)
		targets.target("a scrape of 10,000", large.scrape.Seconds(), 1, asSeconds)
		targets.print(t)
	})
}

// TestOpenFiles shows whether a process with very many files slows the scrapes that have them counted.
func TestOpenFiles(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const files = 10_000
		growTree(t, 335)
		results := &table{rows: []string{"files open in one process\tmedian scrape\tcounted"}}
		for _, open := range []int{0, files} {
			holder := lab.Start(t, "bash", "-c", fmt.Sprintf(
				`ulimit -n hard; for ((i = 0; i < %d; i++)); do exec {fd}</dev/null; done; echo open; exec sleep 600`, open))
			holder.AwaitReady(t, func() error {
				if !strings.Contains(holder.Log(), "open") {
					return errors.New("the files are not yet open")
				}
				return nil
			})
			exporter := start(t, "container_exporter", lab.Binary(t), "--label-mode=kubelet", "--cgroups.prefix=/")
			c := scrapeOften(t, exporter)
			metrics, err := lab.Parse(exporter.text(t))
			check(t, err)
			results.add("%d\t%.1f ms\t%.0f", open, ms(c.scrape), metrics.Select("container_file_descriptors", lab.Labels{"id": "/init.scope"}).Sum())
			exporter.process.Kill()
		}
		results.print(t)
	})
}

// growTree makes that many cgroups in every hierarchy, laid out as pods of two containers are.
func growTree(t *testing.T, size int) {
	t.Helper()
	roots, err := filepath.Glob("/sys/fs/cgroup/*/init.scope")
	check(t, err)
	if isV2() {
		roots = []string{"/sys/fs/cgroup/init.scope"}
	}
	for _, root := range roots {
		for i := range size {
			path := fmt.Sprintf("pod-%036d", i/3)
			if i%3 > 0 {
				path += fmt.Sprintf("/container-%054d", i)
			}
			check(t, os.MkdirAll(filepath.Join(filepath.Dir(root), "scale", path), 0o755))
		}
	}
}

// scrapeOften scrapes once a second, and returns the cost of one scrape.
func scrapeOften(t *testing.T, s *subject) cost {
	t.Helper()
	const scrapes = 10
	lab.Eventually(t, s.tryScrape)
	s.medianScrape()
	before := s.cpu(t)
	for range scrapes {
		time.Sleep(time.Second)
		s.scrape(t)
	}
	return cost{cpu: (s.cpu(t) - before) / scrapes, scrape: s.medianScrape(), anonymous: s.anonymousMiB(t), kernel: s.kernelMiB(t)}
}
