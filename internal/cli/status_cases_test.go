package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"container_exporter/internal/status"
)

// sharedCases are those that the page must pass too, in Chromium.
type sharedCases struct {
	Units      map[string]map[string]string
	Containers []status.Container
	Views      map[string]struct {
		Filter       string
		Sort         status.Order
		Unwell, Flat bool
		Want         []string
	}
}

func readSharedCases(t *testing.T) (cases sharedCases) {
	text, err := os.ReadFile("../status/testdata/views.json")
	if err := cmp.Or(err, json.Unmarshal(text, &cases)); err != nil || len(cases.Views) == 0 {
		t.Fatalf("no cases were read: %v", err)
	}
	return cases
}

func TestSharedUnits(t *testing.T) {
	units := readSharedCases(t).Units
	for unit, format := range map[string]func(float64) string{
		"bytes": func(n float64) string { return status.Bytes(uint64(n)) },
		"rate":  status.Rate, "cores": status.Cores, "percent": status.Percent, "percentFull": status.PercentFull,
	} {
		if len(units[unit]) == 0 {
			t.Errorf("%s has no cases", unit)
		}
		for number, want := range units[unit] {
			value, err := strconv.ParseFloat(number, 64)
			if got := format(value); err != nil || got != want {
				t.Errorf("%s of %s is %q, want %q; %v", unit, number, got, want, err)
			}
		}
	}
}

func TestSharedViews(t *testing.T) {
	cases := readSharedCases(t)
	for name, c := range cases.Views {
		view := status.View{Filter: c.Filter, OnlyUnwell: c.Unwell, Order: cmp.Or(c.Sort, status.ByStatus), Grouped: !c.Flat}
		var got []string
		for _, line := range tableLines(status.Node{Containers: cases.Containers}, view, 0) {
			switch cells := regexp.MustCompile(`  +`).Split(line, -1); {
			case cells[1] == "total":
				got = append(got, strings.Join(slices.Concat(cells[:1], cells[2:5], cells[6:10]), " "))
			case cells[0] != "NAME":
				got = append(got, cells[0])
			}
		}
		if !slices.Equal(got, c.Want) {
			t.Errorf("%s: got %q, want %q", name, got, c.Want)
		}
	}
}
