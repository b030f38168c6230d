package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"container_exporter/internal/host/kernelfile"
)

// Machine is the machine's size, which can change while it runs. Zero CPUs, or a nil
// amount of memory, is unknown.
type Machine struct {
	CPUs, Cores, Sockets   int
	Memory, Swap, SwapFree *uint64

	// online is the list of CPUs that the counts are of.
	online string
}

// Machine reads the machine's size. The CPUs are counted again only if they differ from
// those of previous. With an error, it has what could be read.
func (p Paths) Machine(previous Machine) (Machine, error) {
	m := Machine{CPUs: previous.CPUs, Cores: previous.Cores, Sockets: previous.Sockets}
	cpus := filepath.Join(p.Sysfs, "devices/system/cpu")
	m.online = firstLine(filepath.Join(cpus, "online"))
	if m.online != previous.online {
		m.countCPUs(cpus)
	}
	var cpuErr error
	if m.CPUs == 0 {
		cpuErr = fmt.Errorf("no list of CPUs in %s/online", cpus)
	}
	return m, errors.Join(cpuErr, m.readMemory(p.Procfs))
}

// MachineOOMKills reads how many processes the kernel has killed for memory since it booted.
func (p Paths) MachineOOMKills() (uint64, bool) {
	var buffer kernelfile.Buffer
	vmstat, _ := buffer.ReadFile(kernelfile.WorkingDir, kernelfile.NameOf(filepath.Join(p.Procfs, "vmstat")), kernelfile.Paged)
	_, rest, _ := bytes.Cut(vmstat, []byte("\noom_kill "))
	digits, _ := kernelfile.Field(rest)
	return kernelfile.Uint(digits)
}

func (m *Machine) readMemory(dir string) error {
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return err
	}
	info, err := proc.Meminfo()
	m.Memory = info.MemTotalBytes
	m.Swap = info.SwapTotalBytes
	m.SwapFree = info.SwapFreeBytes
	return err
}

// HasCPUsOf tells whether the same CPUs are online.
func (m Machine) HasCPUsOf(other Machine) bool { return m.online == other.online }

func (m *Machine) countCPUs(dir string) {
	cores := map[place]bool{}
	sockets := map[string]bool{}
	m.CPUs = 0
	for cpu := range cpuList(m.online) {
		m.CPUs++
		if at, ok := readPlace(filepath.Join(dir, "cpu"+strconv.Itoa(cpu))); ok {
			cores[at] = true
			sockets[at.socket] = true
		}
	}
	m.Cores = len(cores)
	m.Sockets = len(sockets)
}

// cpuList goes through a list of CPUs or NUMA nodes, such as "0-3,8".
func cpuList(list string) iter.Seq[int] {
	const mostCPUs = 1 << 16
	return func(yield func(int) bool) {
		for span := range strings.SplitSeq(list, ",") {
			from, to, _ := strings.Cut(span, "-")
			first, errFirst := strconv.Atoi(from)
			last, errLast := strconv.Atoi(cmp.Or(to, from))
			for n := first; errFirst == nil && errLast == nil && n <= min(last, mostCPUs); n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}
