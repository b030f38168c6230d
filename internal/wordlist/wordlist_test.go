package wordlist

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, list := range []string{"a,b.c", "a, b.c,", " a  b.c ", `"a,b.c"`, `'a', 'b.c'`, "a,\nb.c\r"} {
		if got := Split(list); !slices.Equal(got, []string{"a", "b.c"}) {
			t.Errorf("Split(%q) = %q", list, got)
		}
	}
	if got := Split(`""`); len(got) != 0 {
		t.Errorf("empty quotes gave %q", got)
	}
}
