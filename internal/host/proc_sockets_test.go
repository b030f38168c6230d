package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// procWithSockets returns a procfs whose process 7 has a TCP socket in each of the states.
func procWithSockets(tb testing.TB, states ...string) string {
	tb.Helper()
	var table strings.Builder
	table.WriteString("  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n")
	for i, state := range states {
		fmt.Fprintf(&table, "%4d: 0100007F:1F90 0100007F:A000 %s 00000000:00000000 00:00000000 00000000     0        0 %d 1 0 20 4 30 10 -1\n", i, state, i)
	}
	dir := tb.TempDir()
	if err := os.MkdirAll(dir+"/7/net", 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(dir+"/7/net/tcp", []byte(table.String()), 0o644); err != nil {
		tb.Fatal(err)
	}
	return dir
}

func TestTCPSockets(t *testing.T) {
	process := &Process{PID: 7}
	proc := NewProcReader(procWithSockets(t, "01", "0A", "01", "0B"))
	if got, err := proc.TCPSockets(process, IPv4); err != nil || *got != (TCPSockets{0: 2, 9: 1, 10: 1}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := proc.TCPSockets(process, IPv6); got != nil || err != nil {
		t.Errorf("without IPv6: got %v, %v", got, err)
	}
	for _, state := range []string{"00", "0C", "ZZ"} {
		if got, err := NewProcReader(procWithSockets(t, state)).TCPSockets(process, IPv4); got != nil || err == nil {
			t.Errorf("in state %s: got %v, %v", state, got, err)
		}
	}
}

// BenchmarkTCPSockets shows why procfs does not read this file.
func BenchmarkTCPSockets(b *testing.B) {
	dir := procWithSockets(b, strings.Fields(strings.Repeat("01 ", 20_000))...)
	library, err := procfs.NewFS(filepath.Join(dir, "7"))
	if err != nil {
		b.Fatal(err)
	}
	for name, read := range map[string]func() error{
		"ours":   func() error { _, err := NewProcReader(dir).TCPSockets(&Process{PID: 7}, IPv4); return err },
		"procfs": func() error { _, err := library.NetTCP(); return err }, //nolint:staticcheck // Its successor, netlink, would have to enter each namespace.
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
