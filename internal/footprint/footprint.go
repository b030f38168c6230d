// Package footprint keeps the exporter's own process small, and reports what it uses.
package footprint

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// gcPercent trades next to no CPU for memory, as a scrape leaves little garbage.
const gcPercent = 40

// LimitHeapGrowth makes the garbage collector run sooner, unless the user has set GOGC.
func LimitHeapGrowth() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// ReleaseStartup gives back what only starting needed: its garbage, and the pages of the
// program that it ran through. Most of those are the initialisation of libraries that may
// never be called. The kernel maps them again, from its cache, when they are.
func ReleaseStartup() {
	debug.FreeOSMemory()
	program, _ := os.Executable()
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedMappings(string(smaps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // It is only advice.
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns the read-only mappings of a file that have no page of their own.
// Those of a position-independent program do, from its relocation, and would lose them.
//
//	00400000-00dde000 r-xp 00000000 fe:00 10266290   /usr/bin/container_exporter
//	Anonymous:             0 kB
//	Swap:                  0 kB
func unchangedMappings(smaps, file string) []mapping {
	var found []mapping
	var last mapping
	unchanged := false
	for line := range strings.Lines(smaps) {
		var permissions string
		switch key, size, _ := strings.Cut(line, ":"); {
		case strings.Contains(key, "-"):
			_, err := fmt.Sscanf(line, "%x-%x %s", &last.start, &last.end, &permissions)
			unchanged = err == nil && !strings.Contains(permissions, "w") && strings.HasSuffix(line, " "+file+"\n")
		case key == "Anonymous", key == "Swap":
			unchanged = unchanged && strings.TrimSpace(size) == "0 kB"
			if key == "Swap" && unchanged {
				found = append(found, last)
			}
		}
	}
	return found
}
