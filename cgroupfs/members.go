package cgroupfs

import (
	"bytes"
	"os"
	"path"
)

// Processes lists the processes of a cgroup and of those below it. See [Stats] for when that is right.
func (fs *FS) Processes(cgroup string) []int {
	var s Stats
	for _, member := range walk(fs.Dir(), cgroup, hasNoLeaves) {
		readProcesses(fs.Dir(), member, &s)
	}
	return s.PIDs
}

// readProcesses adds a cgroup's own processes to s.
func readProcesses(mount, cgroup string, s *Stats) {
	content, _ := os.ReadFile(path.Join(mount, cgroup, processesFile))
	parseProcesses(content, s)
}

// Threads reads how many a cgroup and those below it have.
func (fs *FS) Threads(cgroup string) (threads Value) {
	if h, ok := fs.hierarchyOf[PIDs]; ok {
		content, _ := os.ReadFile(path.Join(fs.hierarchies[h].dir, cgroup, "pids.current"))
		store(&threads, bytes.TrimSpace(content))
	}
	return threads
}

// IsPopulated tells whether anything runs in a cgroup or below it, in any PID namespace.
func (fs *FS) IsPopulated(cgroup string) bool {
	if fs.layout == V2 {
		return fileHas(fs.Dir(), cgroup, "cgroup.events", "populated 1")
	}
	if threads, ok := fs.Threads(cgroup).Get(); ok {
		return threads > 0
	}
	return len(fs.Processes(cgroup)) > 0
}

// IsFrozen tells whether a cgroup's processes are paused.
func (fs *FS) IsFrozen(cgroup string) bool {
	if fs.layout == V2 {
		return fileHas(fs.Dir(), cgroup, "cgroup.events", "frozen 1")
	}
	return fileHas(path.Join(fs.root, "freezer"), cgroup, "freezer.state", "FROZEN")
}

func fileHas(mount, cgroup, name, text string) bool {
	content, _ := os.ReadFile(path.Join(mount, cgroup, name))
	return bytes.Contains(content, []byte(text))
}
