package redact

import (
	"fmt"
	"strings"
	"testing"
)

// repeated are pieces that would make a careless scan quadratic.
var repeated = []string{"a", "aB", "a://", "a:@", "a://b?c=d&", `"a",`, "Basic ", "-a ", "$1", "\\\"", "mysql", `exec: "`}

func FuzzRedact(f *testing.F) {
	for _, piece := range repeated {
		f.Add(piece, strings.Repeat(piece, 3))
	}
	f.Fuzz(func(t *testing.T, key, text string) {
		for _, got := range []string{Value(key, text), Message(text)} {
			if got != text && !strings.Contains(got, Placeholder) {
				t.Errorf("%q became %q, which does not show that it was redacted", text, got)
			}
		}
	})
}

func BenchmarkUsualLabel(b *testing.B) {
	for b.Loop() {
		Value("io.kubernetes.pod.name", "prometheus-k8s-7d9f8b6c5-x2k4p")
	}
}

// The bytes per second are the same at both sizes if the time is linear.
func BenchmarkLongText(b *testing.B) {
	for _, piece := range repeated {
		for _, size := range []int{16 << 10, 1 << 20} {
			text := strings.Repeat(piece, size/len(piece))
			b.Run(fmt.Sprintf("%q/%d", piece, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Value(text, "x")
					Value("note", text)
					Message(text)
				}
			})
		}
	}
}
