// Package textfile reads text files as people's editors save them: with a byte-order
// mark, in UTF-16, or with Windows' or old Macs' line ends.
package textfile

import (
	"bytes"
	"encoding/binary"
	"os"
	"unicode/utf16"
)

const byteOrderMark = "\ufeff"

// Read returns a file's text in UTF-8, with "\n" for each line end and no byte-order mark.
func Read(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return normalize(raw), nil
}

func normalize(raw []byte) []byte {
	if order, ok := utf16Order(raw); ok {
		units := make([]uint16, len(raw)/2)
		for i := range units {
			units[i] = order.Uint16(raw[2*i:])
		}
		raw = []byte(string(utf16.Decode(units)))
	}
	raw = bytes.TrimLeft(raw, byteOrderMark)
	raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
}

// utf16Order recognises UTF-16 by its mark or, without one, by the zero byte that
// goes with a first character in ASCII.
func utf16Order(raw []byte) (binary.ByteOrder, bool) {
	if len(raw) < 2 {
		return nil, false
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if first := order.Uint16(raw); first == 0xfeff || 0 < first && first < 0x80 {
			return order, true
		}
	}
	return nil, false
}
