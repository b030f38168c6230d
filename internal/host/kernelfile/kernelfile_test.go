package kernelfile

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestReadGrowsTheBuffer(t *testing.T) {
	for _, size := range []int{0, 1, initialSize, 3*initialSize + 1} {
		path := filepath.Join(t.TempDir(), "file")
		want := strings.Repeat("x", size)
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
		for _, shape := range []Shape{Whole, Paged} {
			if got, err := new(Buffer).ReadFile(WorkingDir, NameOf(path), shape); err != nil || string(got) != want {
				t.Errorf("read %d bytes of %d: %v", len(got), size, err)
			}
		}
	}
}

func TestStatWithoutStatx(t *testing.T) {
	name := NameOf(t.TempDir())
	want, err := WorkingDir.Stat(name)
	lacksStatx.Store(true)
	defer lacksStatx.Store(false)
	if got, oldErr := WorkingDir.Stat(name); err != nil || oldErr != nil || got != want || !got.IsDir {
		t.Errorf("got %+v (%v), want %+v (%v)", got, oldErr, want, err)
	}
}

func FuzzUint(f *testing.F) {
	for _, seed := range []string{"", "0", "18446744073709551615", "18446744073709551616", "99999999999999999999", "+1", "1 "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseUint(text, 10, 64)
		if got, ok := Uint([]byte(text)); ok != (err == nil) || ok && got != want {
			t.Errorf("got %d, %v; strconv gives %d, %v", got, ok, want, err)
		}
	})
}

// BenchmarkRead shows what this package saves over package os.
func BenchmarkRead(b *testing.B) {
	const path = "/proc/self/oom_score_adj"
	var buffer Buffer
	name := NameOf(path)
	held, err := WorkingDir.Open(name)
	if err != nil {
		b.Skip(err)
	}
	defer held.Close()
	for how, read := range map[string]func() ([]byte, error){
		"os.ReadFile": func() ([]byte, error) { return os.ReadFile(path) },
		"ReadFile":    func() ([]byte, error) { return buffer.ReadFile(WorkingDir, name, Whole) },
		"held open":   func() ([]byte, error) { return buffer.Read(held, Whole) },
	} {
		b.Run(how, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
