//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// table gathers rows of cells that tabs keep apart.
type table struct{ rows []string }

func (tb *table) add(format string, cells ...any) {
	tb.rows = append(tb.rows, fmt.Sprintf(format, cells...))
}

// target adds a row that holds a figure against the most that it may be.
func (tb *table) target(what string, figure, most float64, show func(float64) string) {
	verdict := "met"
	if figure > most {
		verdict = "MISSED"
	}
	tb.add("%s\t%s\t%s\t%s", what, show(figure), show(most), verdict)
}

func newTargets() *table { return &table{rows: []string{"\tmeasured\ttarget\t"}} }

func (tb *table) print(t *testing.T) {
	t.Helper()
	out := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\n%s\n", strings.Join(tb.rows, "\n"))
	check(t, out.Flush())
}

func asFraction(ratio float64) string { return fmt.Sprintf("1/%.1f", 1/ratio) }
func asFactor(ratio float64) string   { return fmt.Sprintf("x%.2f", ratio) }
func asPercent(part float64) string   { return fmt.Sprintf("%.4f%%", 100*part) }
func asSeconds(s float64) string      { return fmt.Sprintf("%.2f s", s) }

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
