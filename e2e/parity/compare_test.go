package parity

import (
	"slices"
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestCompareFindsEachKindOfDifference(t *testing.T) {
	const (
		counter = "# TYPE container_cpu_user_seconds_total counter\n"
		cpu     = counter + `container_cpu_user_seconds_total{id="/a"} `
		frozen  = `container_memory_rss{id="/frozen"} `
		running = `container_memory_rss{id="/a"} `
		seconds = "# TYPE container_fs_read_seconds_total counter\n" + `container_fs_read_seconds_total{id="/",device="/dev/vda"} `
	)
	for name, c := range map[string]struct {
		before, theirs, after string
		want                  []Kind
	}{
		"a counter between ours":       {cpu + "1", cpu + "2", cpu + "3", nil},
		"a counter beyond ours":        {cpu + "1", cpu + "3.01", cpu + "3", []Kind{Value}},
		"a frozen gauge":               {frozen + "4096", frozen + "8192", frozen + "4096", []Kind{Value}},
		"a running gauge":              {running + "4096", running + "8192", running + "4096", nil},
		"a running gauge, far off":     {running + "4096", running + "1e9", running + "4096", []Kind{Value}},
		"an empty label":               {frozen + "1", `container_memory_rss{id="/frozen",pod=""} 1`, frozen + "1", nil},
		"another label":                {frozen + "1", `container_memory_rss{id="/frozen",pod="p"} 1`, frozen + "1", []Kind{Missing, Extra}},
		"a family that we lack":        {"", frozen + "0", "", []Kind{Missing}},
		"a family that they lack":      {frozen + "1", "", frozen + "1", nil},
		"another type":                 {cpu + "1", strings.TrimPrefix(cpu, counter) + "1", cpu + "1", []Kind{Type}},
		"a deliberate unit":            {seconds + "2", seconds + "2e-6", seconds + "2", nil},
		"more than its row can excuse": {seconds + "2", seconds + "3e-6", seconds + "2", []Kind{Value}},
	} {
		t.Run(name, func(t *testing.T) {
			result := Compare(Scrapes{
				Before: parse(t, c.before), Theirs: parse(t, c.theirs), After: parse(t, c.after),
				Frozen: func(id string) bool { return id == "/frozen" },
			})
			if !slices.EqualFunc(result.Unexplained, c.want, func(d Difference, kind Kind) bool { return d.Kind == kind }) {
				t.Errorf("got %v, want %q", result.Unexplained, c.want)
			}
		})
	}
}

func parse(t *testing.T, text string) lab.Metrics {
	t.Helper()
	metrics, err := lab.Parse(strings.NewReader(text + "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return metrics
}
