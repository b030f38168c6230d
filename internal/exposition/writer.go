package exposition

import (
	"io"
	"math"
	"slices"
	"strconv"
)

// Type is the type of a metric family.
type Type string

// The types that are written.
const (
	Gauge   Type = "gauge"
	Counter Type = "counter"
)

// Family describes a metric family.
type Family struct {
	Name string
	Type Type
	// Help is one line, without a backslash.
	Help string
	// Labels lists, sorted, the label names that its series have in addition to their [Labels].
	Labels []string
}

// chunkSize is how much text is buffered between writes. A write also ends with its family, unless
// that is shorter than minChunkSize. So a family that has not changed makes the same writes again.
const (
	chunkSize    = 64 << 10
	minChunkSize = 4 << 10
)

// Writer streams samples, which must come family by family.
type Writer struct {
	out    io.Writer
	text   []byte
	family *Family
	// isLong is true if the family has filled a chunk.
	isLong bool
	err    error
}

// Reset switches the writer to out, and keeps its buffer.
func (w *Writer) Reset(out io.Writer) {
	const lastLine = 8 << 10
	*w = Writer{out: out, text: slices.Grow(w.text[:0], chunkSize+lastLine)}
}

// Sample writes one series. own has a value for each of the family's labels; an empty one
// leaves that label out.
func (w *Writer) Sample(family *Family, labels *Labels, own []string, value float64) {
	if w.err != nil {
		return
	}
	if family != w.family {
		if w.isLong || len(w.text) >= minChunkSize {
			_ = w.Flush() // The final Flush returns the error.
		}
		w.family = family
		w.isLong = false
		w.text = appendHeader(w.text, family)
	}
	w.text = append(w.text, family.Name...)
	text := appendMerged(append(w.text, '{'), labels, family.Labels, own)
	if last := len(text) - 1; text[last] == ',' {
		text[last] = '}'
	} else {
		text = text[:last] // No labels, so no braces.
	}
	w.text = append(appendValue(append(text, ' '), value), '\n')
	if len(w.text) >= chunkSize {
		w.isLong = true
		_ = w.Flush()
	}
}

// Flush writes the buffered text, and returns the first error of any write.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.text) > 0 {
		_, w.err = w.out.Write(w.text)
	}
	w.text = w.text[:0]
	return w.err
}

func appendHeader(text []byte, f *Family) []byte {
	for _, part := range [...]string{"# HELP ", f.Name, " ", f.Help, "\n# TYPE ", f.Name, " ", string(f.Type), "\n"} {
		text = append(text, part...)
	}
	return text
}

// appendMerged appends both kinds of label in the order of their names.
func appendMerged(text []byte, labels *Labels, names, values []string) []byte {
	var next, copied int
	for i, name := range names {
		end := copied
		for ; next < len(labels.sorted) && labels.sorted[next].Name < name; next++ {
			end = labels.ends[next]
		}
		text = append(text, labels.text[copied:end]...)
		copied = end
		if values[i] != "" {
			text = appendLabel(text, name, values[i])
		}
	}
	return append(text, labels.text[copied:]...)
}

func appendValue(text []byte, value float64) []byte {
	const exactIntegers = 1 << 53
	if value == math.Trunc(value) && math.Abs(value) < exactIntegers {
		return strconv.AppendInt(text, int64(value), 10)
	}
	return strconv.AppendFloat(text, value, 'f', -1, 64)
}
