package redact

import (
	"iter"
	"strings"
)

// class is a set of ASCII characters.
type class func(c byte) bool

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLetter(c byte) bool       { return isUpper(c) || isLower(c) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool          { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

func alphanumericOr(others string) class {
	return func(c byte) bool { return isAlphanumeric(c) || strings.IndexByte(others, c) >= 0 }
}

// leading returns the characters of a class that text begins with.
func leading(text string, in class) string {
	end := 0
	for end < len(text) && in(text[end]) {
		end++
	}
	return text[:end]
}

// trailing returns the characters of a class that text ends with.
func trailing(text string, in class) string {
	start := len(text)
	for start > 0 && in(text[start-1]) {
		start--
	}
	return text[start:]
}

// runs yields each maximal run of characters of a class, after its index.
func runs(text string, in class) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for start := 0; start < len(text); start++ {
			run := leading(text[start:], in)
			if run != "" && !yield(start, run) {
				return
			}
			start += len(run)
		}
	}
}

func has(text string, in class) bool {
	for range runs(text, in) {
		return true
	}
	return false
}
