package lab

import (
	"strings"
	"testing"
)

// Prometheus' parser lets these pass, and every test relies on a scrape that does not.
func TestParseRefusesDoubledSeries(t *testing.T) {
	for _, text := range []string{
		"up 1\nup 1\n",
		`up{a="1",b="2"} 1` + "\n" + `up{b="2",a="1"} 2` + "\n",
		`up{a=""} 1` + "\nup 2\n",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), "doubled") {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}
