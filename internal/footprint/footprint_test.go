package footprint

import (
	"slices"
	"testing"
)

func TestOnlyUnchangedMappingsAreReleased(t *testing.T) {
	const clean, changed = "Rss: 8 kB\nAnonymous:   0 kB\nSwap:   0 kB\n", "Rss: 8 kB\nAnonymous:   4 kB\nSwap:   0 kB\n"
	smaps := "1000-2000 r-xp 00000000 fe:00 1   /bin/my exporter\n" + clean +
		"2000-3000 r--p 00001000 fe:00 1   /bin/my exporter\n" + changed +
		"3000-4000 r--p 00002000 fe:00 1   /bin/my exporter\nAnonymous: 0 kB\nSwap: 4 kB\n" +
		"4000-5000 rw-p 00003000 fe:00 1   /bin/my exporter\n" + clean +
		"5000-6000 r-xp 00000000 fe:00 2   /lib/libc.so\n" + clean
	if got := unchangedMappings(smaps, "/bin/my exporter"); !slices.Equal(got, []mapping{{0x1000, 0x2000}}) {
		t.Errorf("got %x", got)
	}
}
