// Package exposition writes Prometheus' text format, version 0.0.4, from pre-rendered label sets.
// BenchmarkExposition in package collector measures the gain.
// See https://prometheus.io/docs/instrumenting/exposition_formats/.
package exposition

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Label is a valid name, and a value that is valid UTF-8.
type Label struct{ Name, Value string }

// Labels is an immutable, pre-rendered set of labels. The zero value is empty.
type Labels struct {
	sorted []Label
	// text has a comma after each label. ends holds the offset after each comma.
	text string
	ends []int
	// identity is text without the empty labels, which Prometheus drops.
	identity string
}

// NewLabels renders labels and takes ownership of the slice. Of labels with the same name, the first wins.
func NewLabels(labels []Label) *Labels {
	slices.SortStableFunc(labels, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	labels = slices.CompactFunc(labels, func(a, b Label) bool { return a.Name == b.Name })
	var text []byte
	ends := make([]int, len(labels))
	for i, l := range labels {
		text = appendLabel(text, l.Name, l.Value)
		ends[i] = len(text)
	}
	rendered := &Labels{sorted: labels, text: string(text), ends: ends}
	text = text[:0]
	for _, l := range labels {
		if l.Value != "" {
			text = appendLabel(text, l.Name, l.Value)
		}
	}
	rendered.identity = rendered.text
	if len(text) < len(rendered.text) {
		rendered.identity = string(text)
	}
	return rendered
}

// All returns the labels, sorted by name.
func (l *Labels) All() []Label { return l.sorted }

// String returns a text that is equal for sets that Prometheus takes as equal.
func (l *Labels) String() string { return l.identity }

// Name converts text to a valid label name: each character outside [a-zA-Z0-9_] becomes "_". A name
// that is empty, or starts with a digit or "__", gets the prefix "label_".
func Name(text string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, text)
	if name == "" || name[0] <= '9' || strings.HasPrefix(name, "__") {
		return "label_" + name
	}
	return name
}

// Value converts any bytes to a valid label value, keeping distinct inputs distinct: an invalid
// UTF-8 byte becomes U+FFFD and two hex digits, and U+FFFD itself is doubled.
func Value(text string) string {
	if !strings.ContainsRune(text, utf8.RuneError) { // This finds invalid bytes too.
		return text
	}
	var value strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		value.WriteRune(r)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&value, "%02x", text[0])
		} else if r == utf8.RuneError {
			value.WriteRune(r)
		}
		text = text[size:]
	}
	return value.String()
}

// Cut truncates valid UTF-8 to at most limit bytes, at a character boundary.
func Cut(value string, limit int) string {
	if len(value) <= limit {
		return value
	}
	for !utf8.RuneStart(value[limit]) {
		limit--
	}
	return value[:limit]
}

func appendLabel(text []byte, name, value string) []byte {
	text = append(text, name...)
	text = append(text, '=', '"')
	for i := range len(value) {
		switch c := value[i]; c {
		case '\\', '"':
			text = append(text, '\\', c)
		case '\n':
			text = append(text, '\\', 'n')
		default:
			text = append(text, c)
		}
	}
	return append(text, '"', ',')
}
