package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestRead(t *testing.T) {
	const want = "a: é😀\nb\n"
	const littleEndian = "a\x00:\x00 \x00\xe9\x00\x3d\xd8\x00\xde\r\x00\n\x00b\x00\r\x00\n\x00"
	for name, saved := range map[string]string{
		"plain":                  want,
		"CRLF":                   "a: é😀\r\nb\r\n",
		"CR":                     "a: é😀\rb\r",
		"UTF-8 with a mark":      "\ufeffa: é😀\r\nb\r\n",
		"UTF-16LE with a mark":   "\xff\xfe" + littleEndian,
		"UTF-16LE without one":   littleEndian,
		"UTF-16BE with its mark": "\xfe\xff\x00a\x00:\x00 \x00\xe9\xd8\x3d\xde\x00\x00\n\x00b\x00\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := Read(path); err != nil || string(got) != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestReadMissingFile(t *testing.T) {
	if _, err := Read(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want an error that is fs.ErrNotExist", err)
	}
}
