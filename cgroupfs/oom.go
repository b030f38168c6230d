package cgroupfs

import (
	"os"
	"path"

	"container_exporter/internal/linux/kernelfile"
)

// OOMKills reads how many processes of a cgroup have been killed for memory. On v2 that
// includes the cgroups below it.
func (fs *FS) OOMKills(cgroup string) Value {
	h, ok := fs.homes[Memory]
	if !ok {
		return Value{}
	}
	name := v1OOMFile
	if fs.hierarchies[h].unified {
		name = v2OOMFile
	}
	return readOOMKills(path.Join(fs.hierarchies[h].dir, cgroup, name))
}

// OOMKillsOfRemoved reads how many processes were killed for memory in children of a
// cgroup that have since been removed. Only v2 keeps that trace of them.
func (fs *FS) OOMKillsOfRemoved(parent string) Value {
	h, ok := fs.homes[Memory]
	if !ok || !fs.hierarchies[h].unified {
		return Value{}
	}
	dir := path.Join(fs.hierarchies[h].dir, parent)
	// A kill between two of the reads would spoil the difference.
	const attempts = 5
	for range attempts {
		all := fs.OOMKills(parent)
		total, ok := all.Get()
		if !ok || total == 0 {
			return all
		}
		explained, ok := oomKillsOfLiving(dir)
		if ok && fs.OOMKills(parent) == all {
			return Known(total - min(total, explained))
		}
	}
	return Value{}
}

// oomKillsOfLiving sums the kills in a v2 cgroup itself and in its present children.
func oomKillsOfLiving(dir string) (uint64, bool) {
	entries, err := os.ReadDir(dir)
	kills, _ := readOOMKills(path.Join(dir, v2OOMFile+".local")).Get()
	for _, entry := range entries {
		if entry.IsDir() {
			n, _ := readOOMKills(path.Join(dir, entry.Name(), v2OOMFile)).Get()
			kills += n
		}
	}
	return kills, err == nil
}

// readOOMKills reads either version's file, as they share the key.
func readOOMKills(name string) Value {
	var buffer kernelfile.Buffer
	var s Stats
	if content, err := buffer.ReadFile(kernelfile.WorkingDir, kernelfile.NameOf(name), kernelfile.Whole); err == nil {
		keyed(oomKey)(content, &s)
	}
	return s.Memory.OOMKills
}

func oomKey(key []byte, s *Stats) (*Value, uint64) {
	if string(key) == "oom_kill" {
		return &s.Memory.OOMKills, 1
	}
	return nil, 0
}
