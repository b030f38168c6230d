package host

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
)

func gather(t *testing.T, c prometheus.Collector) map[string]*dto.MetricFamily {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*dto.MetricFamily{}
	for _, f := range families {
		byName[f.GetName()] = f
	}
	return byName
}

func valueOf(f *dto.MetricFamily) float64 {
	return f.GetMetric()[0].GetGauge().GetValue() + f.GetMetric()[0].GetCounter().GetValue()
}

func TestProcessCollectorAgreesWithTheLibrarys(t *testing.T) {
	library := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	for used := 0.0; used < 0.1; { // It counts in ticks, and 0 would equal any multiple of itself.
		used = valueOf(gather(t, library)["process_cpu_seconds_total"])
	}
	theirs, ours := gather(t, library), gather(t, new(ProcessCollector))
	if len(ours) != 6 {
		t.Errorf("got %d families", len(ours))
	}
	for name, f := range ours {
		if theirs[name] == nil || f.GetType() != theirs[name].GetType() {
			t.Fatalf("the library has no such %s", name)
		}
		got, want := valueOf(f), valueOf(theirs[name])
		if want == 0 || got < want/2 || got > want*2 {
			t.Errorf("%s is %v, and the library's %v", name, got, want)
		}
	}
}

func TestSlowCountIsMadeOnceAMinute(t *testing.T) {
	for takes, want := range map[time.Duration]int{0: 8, 8 * time.Millisecond: 2} {
		synctest.Test(t, func(t *testing.T) {
			var c ProcessCollector
			counts := 0
			for range 8 {
				files, _ := c.openFiles(func() (int, error) { counts++; time.Sleep(takes); return 6000, nil })
				if time.Sleep(15 * time.Second); files != 6000 {
					t.Errorf("got %d files", files)
				}
			}
			if counts != want {
				t.Errorf("a count that takes %s was made %d times in two minutes", takes, counts)
			}
		})
	}
}

// BenchmarkListOpenFiles does what client_golang does in each scrape on Linux before 6.2.
func BenchmarkListOpenFiles(b *testing.B) {
	for range 6000 {
		file, err := os.Open(os.DevNull)
		if err != nil {
			b.Skip(err)
		}
		b.Cleanup(func() { _ = file.Close() })
	}
	for b.Loop() {
		dir, err := os.Open("/proc/self/fd")
		if err != nil {
			b.Fatal(err)
		}
		_, _ = dir.Readdirnames(-1)
		_ = dir.Close()
	}
}
