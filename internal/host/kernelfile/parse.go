package kernelfile

import (
	"bytes"
	"errors"
	"math"
)

// ErrMalformed is the error for content that is not in the kernel's format.
var ErrMalformed = errors.New("not in the format that the kernel documents")

// Line splits text after its first line.
func Line(text []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(text, []byte{'\n'})
	return line, rest
}

// Field splits text after its first whitespace-separated field, which is empty if there is none.
func Field(text []byte) (field, rest []byte) {
	start := 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	end := start
	for end < len(text) && text[end] > ' ' {
		end++
	}
	return text[start:end], text[end:]
}

// Uint parses decimal digits.
func Uint(digits []byte) (uint64, bool) {
	var n uint64
	for _, c := range digits {
		digit := uint64(c - '0')
		if digit > 9 || n > math.MaxUint64/10 || n*10 > math.MaxUint64-digit {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(digits) > 0
}
