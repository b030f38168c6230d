package cgroupfs

import (
	"path"

	"container_exporter/internal/host/kernelfile"
)

// meterFiles lists those of CPU time, memory usage and memory's statistics, for v1 and for v2.
var meterFiles = map[bool][]file{
	false: filesNamed(v1Files, "cpuacct.usage", "memory.usage_in_bytes", "memory.stat"),
	true:  filesNamed(v2Files, "cpu.stat", "memory.current", "memory.stat"),
}

// Meter reads three files of one cgroup often. It holds them open as far as its tree's limit allows.
// It is not safe for concurrent use with the others of its [Meters].
type Meter struct {
	*Meters
	files [3]meterFile
}

type meterFile struct {
	// name is empty if no hierarchy has the file's controller.
	name  kernelfile.Name
	held  kernelfile.FD
	parse parser
}

// Meters opens meters, which share its buffers.
type Meters struct {
	fs     *FS
	held   *heldFiles
	buffer kernelfile.Buffer
	stats  Stats
}

// NewMeters returns meters of the cgroups in fs, whose files count against the tree's limit. They
// may be used while the tree is.
func (t *Tree) NewMeters(fs *FS) *Meters { return &Meters{fs: fs, held: &t.held} }

// Open returns a meter, whose values are unknown while there is no such cgroup.
func (ms *Meters) Open(cgroup string) *Meter {
	m := &Meter{Meters: ms}
	for i, controller := range [...]Controller{CPUAcct, Memory, Memory} {
		m.files[i].held = kernelfile.Closed
		if h, ok := ms.fs.hierarchyOf[controller]; ok {
			mount := ms.fs.hierarchies[h]
			f := meterFiles[mount.unified][i]
			m.files[i].name = kernelfile.NameOf(path.Join(mount.dir, cgroup, f.name))
			m.files[i].parse = f.format.parserFor("")
		}
	}
	return m
}

func (m *Meter) read(i int) {
	f := &m.files[i]
	if f.name == "" {
		return
	}
	if content, err := m.content(f); err == nil {
		f.parse(content, &m.stats)
	}
}

func (m *Meter) content(f *meterFile) ([]byte, error) {
	if f.held == kernelfile.Closed {
		fd, err := kernelfile.WorkingDir.Open(f.name)
		if err != nil {
			return nil, err
		}
		if !m.held.add() {
			defer fd.Close()
			return m.buffer.Read(fd, kernelfile.Whole)
		}
		f.held = fd
	}
	return m.buffer.Read(f.held, kernelfile.Whole)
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
		m.held.close(&m.files[i].held)
	}
}
