package cgroupfs

import (
	"path"

	"container_exporter/internal/linux/kernelfile"
)

// meterFiles lists those of CPU time, memory usage and memory's statistics, for v1 and for v2.
var meterFiles = map[bool][]file{
	false: filesNamed(v1Files, "cpuacct.usage", "memory.usage_in_bytes", "memory.stat"),
	true:  filesNamed(v2Files, "cpu.stat", "memory.current", "memory.stat"),
}

// Meter holds three files of one cgroup open, to read them often. It is not safe for concurrent
// use with the others of its [Meters].
type Meter struct {
	*Meters
	files [3]struct {
		fd    kernelfile.FD
		parse parser
	}
}

// Meters opens meters, which share its buffers.
type Meters struct {
	fs     *FS
	buffer kernelfile.Buffer
	stats  Stats
}

// NewMeters opens no file yet.
func (fs *FS) NewMeters() *Meters { return &Meters{fs: fs} }

// Open returns a meter, whose values are unknown if there is no such cgroup or once it is removed.
func (ms *Meters) Open(cgroup string) *Meter {
	m := &Meter{Meters: ms}
	for i, controller := range [...]Controller{CPUAcct, Memory, Memory} {
		m.files[i].fd = kernelfile.Closed
		if h, ok := ms.fs.hierarchyOf[controller]; ok {
			mount := ms.fs.hierarchies[h]
			f := meterFiles[mount.unified][i]
			m.files[i].fd, _ = kernelfile.WorkingDir.Open(kernelfile.NameOf(path.Join(mount.dir, cgroup, f.name)))
			m.files[i].parse = f.format.parserFor("")
		}
	}
	return m
}

func (m *Meter) read(i int) {
	if content, err := m.buffer.Read(m.files[i].fd, kernelfile.Whole); err == nil {
		m.files[i].parse(content, &m.stats)
	}
}

// CPU returns the time used, in nanoseconds.
func (m *Meter) CPU() Value {
	m.stats.Reset()
	m.read(0)
	return m.stats.CPU.Usage
}

// WorkingSet is unknown if the usage, which is cheaper to read and never lower, is under atLeast.
func (m *Meter) WorkingSet(atLeast uint64) Value {
	m.stats.Reset()
	m.read(1)
	if usage, ok := m.stats.Memory.Usage.Get(); ok && usage >= atLeast {
		m.read(2)
	}
	return m.stats.Memory.WorkingSet()
}

// Close closes its files.
func (m *Meter) Close() {
	for i := range m.files {
		m.files[i].fd.Close()
	}
}
