package host

import (
	"bufio"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"container_exporter/internal/host/kernelfile"
)

// IPVersion picks the sockets of IPv4 or IPv6.
type IPVersion int

// The versions, which index arrays.
const (
	IPv4 IPVersion = iota
	IPv6
)

// TCPStates has the names of the kernel's states, from number 1.
var TCPStates = [...]string{"established", "synsent", "synrecv", "finwait1", "finwait2", "timewait", "close", "closewait", "lastack", "listen", "closing"}

// TCPSockets counts sockets, by the index of [TCPStates].
type TCPSockets [len(TCPStates)]uint64

// TCPSockets counts those of the process's network namespace. It returns nil if the process has
// ended, or the kernel lacks that version. procfs would parse each address; see BenchmarkTCPSockets.
//
//	0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 ...
func (r *ProcReader) TCPSockets(p *Process, version IPVersion) (*TCPSockets, error) {
	file, err := os.Open(r.name(p.PID, [...]string{"net/tcp", "net/tcp6"}[version]).String())
	if err != nil {
		return nil, kernelfile.UnlessGone(err)
	}
	defer file.Close()
	var counts TCPSockets
	lines := bufio.NewScanner(file)
	lines.Scan() // The header.
	for lines.Scan() {
		var field []byte
		rest := lines.Bytes()
		for range 4 {
			field, rest = kernelfile.Field(rest)
		}
		state, err := strconv.ParseUint(string(field), 16, 8)
		if err != nil || state == 0 || int(state) > len(counts) {
			return nil, &fs.PathError{Op: "read", Path: file.Name(), Err: kernelfile.ErrMalformed}
		}
		counts[state-1]++
	}
	if err := lines.Err(); err != nil {
		return nil, kernelfile.UnlessGone(err)
	}
	return &counts, nil
}

// UDPSockets is like [ProcReader.TCPSockets].
func (r *ProcReader) UDPSockets(p *Process, version IPVersion) (*procfs.NetUDPSummary, error) {
	own, err := procfs.NewFS(filepath.Join(r.dir, strconv.Itoa(p.PID)))
	if err != nil {
		return nil, kernelfile.UnlessGone(err)
	}
	summary, err := [...]func() (*procfs.NetUDPSummary, error){own.NetUDPSummary, own.NetUDP6Summary}[version]()
	return summary, kernelfile.UnlessGone(err)
}

// TCPCounters reads the statistics of the process's network namespace, by the kernel's names in
// lower case. procfs has a struct for them, with a field for only some.
//
//	Tcp: RtoAlgorithm RtoMin
//	Tcp: 1 200
func (r *ProcReader) TCPCounters(p *Process) (map[string]float64, error) {
	counters := map[string]float64{}
	for file, protocol := range map[string]string{"net/snmp": "Tcp:", "net/netstat": "TcpExt:"} {
		name := r.name(p.PID, file)
		content, err := r.read(name, kernelfile.Paged)
		if err != nil {
			return nil, err
		}
		var rows [][]string
		for line := range bytes.Lines(content) {
			if row, ok := bytes.CutPrefix(line, []byte(protocol)); ok {
				rows = append(rows, strings.Fields(strings.ToLower(string(row))))
			}
		}
		if len(rows) == 0 {
			continue
		}
		if len(rows) != 2 || len(rows[0]) != len(rows[1]) {
			return nil, &fs.PathError{Op: "read", Path: name.String(), Err: kernelfile.ErrMalformed}
		}
		for i, key := range rows[0] {
			if n, err := strconv.ParseFloat(rows[1][i], 64); err == nil {
				counters[key] = n
			}
		}
	}
	return counters, nil
}
