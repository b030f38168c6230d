package cgroupfs

import (
	"os"
	"path"
	"slices"
)

// Each has one file of the memory controller, for v1 and for v2.
var (
	oomFile         = map[bool]file{false: fileNamed(v1Files, v1OOMFile), true: fileNamed(v2Files, v2OOMFile)}
	memoryLimitFile = map[bool]file{false: fileNamed(v1Files, "memory.limit_in_bytes"), true: fileNamed(v2Files, "memory.max")}
)

// OOMKills reads how many processes of a cgroup have been killed for memory. On v2 that
// includes the cgroups below it.
func (fs *FS) OOMKills(cgroup string) Value { return fs.readMemory(cgroup, oomFile).OOMKills }

// MemoryLimit reads a cgroup's own limit, which is 0 if it has none.
func (fs *FS) MemoryLimit(cgroup string) Value { return fs.readMemory(cgroup, memoryLimitFile).Limit }

func (fs *FS) readMemory(cgroup string, versions map[bool]file) MemoryStats {
	h, ok := fs.hierarchyOf[Memory]
	if !ok {
		return MemoryStats{}
	}
	mount := fs.hierarchies[h]
	f := versions[mount.unified]
	content, _ := os.ReadFile(path.Join(mount.dir, cgroup, f.name))
	var s Stats
	f.format.parserFor("")(content, &s)
	return s.Memory
}

// MemoryCgroupOf searches for the cgroup that a process's memory is charged to. In a container with
// a cgroup namespace of its own, /proc/self/cgroup gives no path in the host's tree.
func (fs *FS) MemoryCgroupOf(pid int) (cgroup string, found bool) {
	h, ok := fs.hierarchyOf[Memory]
	if !ok {
		return "", false
	}
	mount := fs.hierarchies[h].dir
	var s Stats
	for _, cgroup := range walk(mount, "/", hasNoLeaves) {
		s.Reset()
		readProcesses(mount, cgroup, &s)
		if slices.Contains(s.PIDs, pid) {
			return cgroup, true
		}
	}
	return "", false
}
