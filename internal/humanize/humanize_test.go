package humanize

import (
	"math"
	"testing"
)

func TestBytes(t *testing.T) {
	for bytes, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 10<<10 - 1: "10 KiB", 1<<20 - 1: "1.0 MiB",
		230 << 20: "230 MiB", 3 << 29: "1.5 GiB", math.MaxUint64: "16 EiB",
	} {
		if got := Bytes(bytes); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", bytes, got, want)
		}
	}
}
