// Package footprint keeps the exporter's own process small, and reports what it uses.
package footprint

import (
	"os"
	"runtime/debug"

	"github.com/prometheus/procfs"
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
	self, err := procfs.Self()
	if err != nil {
		return
	}
	program, _ := self.Executable()
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		if m.Pathname == program && !m.Perms.Write {
			// It is only advice, so a refusal loses nothing.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
