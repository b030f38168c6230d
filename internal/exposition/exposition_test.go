package exposition

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWriter(t *testing.T) {
	var text strings.Builder
	var w Writer
	w.Reset(&text)
	plain := &Family{Name: "plain", Type: Gauge, Help: "Plain."}
	own := &Family{Name: "own", Type: Counter, Help: "Own.", Labels: []string{"a", "m", "z"}}
	labels := NewLabels([]Label{{"x", "say \"\\\"\n"}, {"b", "first"}, {"b", "second"}})
	w.Sample(plain, new(Labels), nil, -1)
	w.Sample(plain, labels, nil, 1<<60)
	w.Sample(own, labels, []string{"1", "2", "3"}, 0.000001)
	w.Sample(own, new(Labels), []string{"", "", ""}, 0)
	const want = `# HELP plain Plain.
# TYPE plain gauge
plain -1
plain{b="first",x="say \"\\\"\n"} 1152921504606847000
# HELP own Own.
# TYPE own counter
own{a="1",b="first",m="2",x="say \"\\\"\n",z="3"} 0.000001
own 0
`
	if err := w.Flush(); err != nil || text.String() != want {
		t.Errorf("got %v and\n%s", err, &text)
	}
}

func TestWriterKeepsTheFirstError(t *testing.T) {
	reader, out := io.Pipe()
	_ = reader.Close()
	var w Writer
	w.Reset(out)
	family := &Family{Name: strings.Repeat("x", chunkSize)}
	w.Sample(family, new(Labels), nil, 1)
	w.Sample(family, new(Labels), nil, 2)
	if err := w.Flush(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyLabelIsAsGoodAsNone(t *testing.T) {
	with, without, other := NewLabels([]Label{{"a", "1"}, {"b", ""}}), NewLabels([]Label{{"a", "1"}}), NewLabels([]Label{{"a", "1"}, {"b", "2"}})
	if with.String() != without.String() || with.String() == other.String() {
		t.Errorf("got %s, %s and %s", with, without, other)
	}
}

type recordedWrites []string

func (r *recordedWrites) Write(p []byte) (int, error) {
	*r = append(*r, string(p))
	return len(p), nil
}

func TestAChangeLeavesOtherFamiliesWritesAsTheyWere(t *testing.T) {
	writesOf := func(value float64) (writes recordedWrites) {
		var w Writer
		w.Reset(&writes)
		for i, family := range []*Family{{Name: "changing"}, {Name: "constant"}} {
			for range 10_000 {
				w.Sample(family, new(Labels), nil, value*float64(1-i))
			}
		}
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
		return slices.DeleteFunc(writes, func(text string) bool { return !strings.Contains(text, "constant") })
	}
	if before, after := writesOf(9), writesOf(10); len(before) < 2 || !slices.Equal(before, after) {
		t.Errorf("%d writes became %d others", len(before), len(after))
	}
}

func FuzzValue(f *testing.F) {
	f.Add("\xff", "\ufffdff")
	f.Add("\xff", "\xfe")
	f.Add("\ufffd\xff", "\xff\ufffd")
	f.Fuzz(func(t *testing.T, a, b string) {
		value := Value(a)
		if !utf8.ValidString(value) || !utf8.ValidString(Cut(value, len(b))) || a != b && value == Value(b) {
			t.Errorf("%q becomes %q, and %q becomes %q", a, value, b, Value(b))
		}
	})
}
