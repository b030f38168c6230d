package collector

import (
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

// busyNode has that many containers, each with a network and with labels as Kubernetes gives.
func busyNode(tb testing.TB, size int, config Config) *fakeNode {
	tb.Helper()
	n := newNode(tb)
	var containers []*fakeContainer
	for i := range size {
		c := running(fmt.Sprintf("%064x", i), 10+i)
		c.Labels = map[string]string{
			node.LabelPodName: fmt.Sprint("app-", i), node.LabelPodNamespace: "team",
			node.LabelPodUID: fmt.Sprintf("%032x", i), node.LabelContainerName: "app",
		}
		n.cgroup(c.Cgroups[0], nil)
		n.process(c.PID, c.Cgroups[0], "eth0: 100 2 0 0 0 0 0 0 200 3 0 0 0 0 0 0\n")
		containers = append(containers, c)
	}
	config.Groups = append(builtInGroups(relabel.Raw), Process)
	n.start(relabel.Raw, config, containers...)
	return n
}

func TestAllocationsDoNotGrowWithSeries(t *testing.T) {
	for _, held := range []int{0, 500} {
		allocations := func(size int) float64 {
			n := busyNode(t, size, Config{MaxOpenFiles: held})
			return testing.AllocsPerRun(10, func() { n.check(n.collector.writeScrape(io.Discard)) })
		}
		// The slack is for what other goroutines allocate meanwhile.
		if few, many := allocations(2), allocations(200); many > few+20 {
			t.Errorf("with %d files held, a scrape allocates %v times for 2 containers and %v times for 200", held, few, many)
		}
	}
}

// stalledWriter blocks in its first write until it is released.
type stalledWriter struct{ entered, release chan struct{} }

func (w stalledWriter) Write(p []byte) (int, error) {
	select {
	case w.entered <- struct{}{}:
	case <-w.release:
	}
	<-w.release
	return len(p), nil
}

func TestScrapesGoOnBesideAStalledOne(t *testing.T) {
	n := busyNode(t, 50, Config{MaxOpenFiles: 100})
	want := len(n.scrape())
	stalled := stalledWriter{make(chan struct{}), make(chan struct{})}
	var first, others sync.WaitGroup
	first.Go(func() { _ = n.collector.writeScrape(stalled) })
	<-stalled.entered
	for range 4 {
		others.Go(func() {
			for range 5 {
				if scrape, err := parse(n.text()); err != nil || len(scrape) != want {
					t.Errorf("got %d series and the error %v, want %d", len(scrape), err, want)
				}
			}
		})
	}
	others.Wait()
	close(stalled.release)
	first.Wait()
}

// BenchmarkExposition shows why the text is written directly, and not by client_golang.
func BenchmarkExposition(b *testing.B) {
	n := busyNode(b, 220, Config{MaxOpenFiles: 8192})
	b.Run("WriteText", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			n.check(n.collector.writeScrape(io.Discard))
		}
	})
	b.Run("Registry", func(b *testing.B) {
		b.ReportAllocs()
		registry := prometheus.NewRegistry()
		registry.MustRegister(n.collector)
		for b.Loop() {
			families, err := registry.Gather()
			n.check(err)
			for _, family := range families {
				_, err := expfmt.MetricFamilyToText(io.Discard, family)
				n.check(err)
			}
		}
	})
}
