package config

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, list := range []string{"a,b.c", "a, b.c,", " a  b.c ", `"a,b.c"`, `'a', 'b.c'`, "a,\nb.c\r"} {
		if got := splitList(list); !slices.Equal(got, []string{"a", "b.c"}) {
			t.Errorf("splitList(%q) = %q", list, got)
		}
	}
	if got := splitList(`""`); len(got) != 0 {
		t.Errorf("empty quotes gave %q", got)
	}
}
