package cgroupfs

import (
	"cmp"
	iofs "io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"container_exporter/internal/host/kernelfile"
)

// Handle refers to one cgroup, and never to a later one with the same path. It holds no
// file: an open file fails as soon as its cgroup is removed, and costs kernel memory.
type Handle struct {
	fs      *FS
	path    string
	created time.Time
	// inodes has that of its directory in the hierarchies of [Memory] and [CPUAcct].
	inodes map[Controller]uint64
}

// Usage is what a cgroup has used since it was created.
type Usage struct {
	// CPU is in nanoseconds.
	CPU, PeakMemory, OOMKills Value
	// OOMKillsBelow has the counts of sub-cgroups by path, where OOMKills leaves them out: cgroup
	// v1 counts a kill only in the victim's own cgroup.
	OOMKillsBelow map[string]uint64
	// HasProcesses is true if the cgroup itself still had some before CPU and PeakMemory were read.
	HasProcesses bool
}

// Handle returns nil if there is no such cgroup.
func (fs *FS) Handle(cgroup string) *Handle {
	h := &Handle{fs: fs, path: cgroup, inodes: map[Controller]uint64{}}
	for _, controller := range [...]Controller{CPUAcct, Memory} {
		if i, ok := fs.hierarchyOf[controller]; ok {
			if info, err := kernelfile.WorkingDir.Stat(kernelfile.NameOf(path.Join(fs.hierarchies[i].dir, cgroup))); err == nil {
				h.inodes[controller], h.created = info.Inode, info.Modified
			}
		}
	}
	if len(h.inodes) == 0 {
		return nil
	}
	return h
}

// Path returns the cgroup's path.
func (h *Handle) Path() string { return h.path }

// ID differs between the cgroups that have had one path.
func (h *Handle) ID() uint64 { return cmp.Or(h.inodes[Memory], h.inodes[CPUAcct]) }

// Created is no earlier than the cgroup's creation, which the kernel does not record.
func (h *Handle) Created() time.Time { return h.created }

// Exists is false only if the cgroup has certainly been removed. A later one with its path does not count.
func (h *Handle) Exists() bool {
	for controller, inode := range h.inodes {
		mount := h.fs.hierarchies[h.fs.hierarchyOf[controller]]
		info, err := kernelfile.WorkingDir.Stat(kernelfile.NameOf(path.Join(mount.dir, h.path)))
		if kernelfile.IsGone(err) {
			continue
		}
		if err != nil || info.Inode == inode {
			return true
		}
	}
	return false
}

// EventsFile returns the path of the cgroup's cgroup.events, or "" without a v2 hierarchy.
func (h *Handle) EventsFile() string {
	for _, hierarchy := range h.fs.hierarchies {
		if hierarchy.unified {
			return path.Join(hierarchy.dir, h.path, "cgroup.events")
		}
	}
	return ""
}

// usageFiles lists the files that have a [Usage], for v1 and for v2. That of OOM kills is first.
var usageFiles = map[bool][]file{
	false: filesNamed(v1Files, v1OOMFile, processesFile, "memory.max_usage_in_bytes", "cpuacct.usage"),
	true:  filesNamed(v2Files, v2OOMFile, processesFile, "memory.peak", "cpu.stat"),
}

func filesNamed(table []file, names ...string) (files []file) {
	for _, name := range names {
		files = append(files, table[slices.IndexFunc(table, func(f file) bool { return f.name == name })])
	}
	return files
}

// Read returns what can still be read. It is safe for concurrent use.
func (h *Handle) Read() Usage {
	var s Stats
	var buffer kernelfile.Buffer
	var below map[string]uint64
	for i, controller := range [...]Controller{Memory, CPUAcct} {
		index := h.fs.hierarchyOf[controller]
		if h.inodes[controller] == 0 || i > 0 && h.inodes[Memory] != 0 && index == h.fs.hierarchyOf[Memory] { // It has been read.
			continue
		}
		mount := h.fs.hierarchies[index]
		dir, err := kernelfile.WorkingDir.OpenPath(kernelfile.NameOf(path.Join(mount.dir, h.path)))
		if err != nil {
			continue
		}
		if info, err := dir.Stat(kernelfile.NameOf(".")); err == nil && info.Inode == h.inodes[controller] {
			for _, f := range usageFiles[mount.unified] {
				if h.fs.hierarchyOf[f.controller] != index && f.name != processesFile { // Every hierarchy has that one.
					continue
				}
				if content, err := buffer.ReadFile(dir, kernelfile.NameOf(f.name), kernelfile.Whole); err == nil {
					f.format.parserFor("")(content, &s)
				}
			}
			if controller == Memory && !mount.unified && info.Links != 2 { // Each subdirectory adds a link.
				below = h.oomKillsBelow(mount.dir)
			}
		}
		dir.Close()
	}
	return Usage{CPU: s.CPU.Usage, PeakMemory: s.Memory.Peak, OOMKills: s.Memory.OOMKills, OOMKillsBelow: below, HasProcesses: len(s.PIDs) > 0}
}

func (h *Handle) oomKillsBelow(mount string) map[string]uint64 {
	kills := map[string]uint64{}
	walk(mount, h.path, func(cgroup string) bool {
		if n, _ := h.fs.OOMKills(cgroup).Get(); n > 0 {
			kills[cgroup] = n
		}
		return true
	})
	return kills
}

// Find returns the first cgroup that matches, or nil. It lists a whole hierarchy.
func (fs *FS) Find(matches func(cgroup string) bool) (found *Handle) {
	if i, ok := fs.hierarchyOf[CPUAcct]; ok {
		walk(fs.hierarchies[i].dir, "/", func(cgroup string) bool {
			if matches(cgroup) {
				found = fs.Handle(cgroup)
			}
			return found == nil
		})
	}
	return found
}

// walk visits the cgroups below top until visit returns false, within the limits of a [Tree].
func walk(mount, top string, visit func(cgroup string) bool) {
	visited := 0
	_ = iofs.WalkDir(os.DirFS(path.Join(mount, top)), ".", func(name string, entry iofs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || name == "." {
			return nil
		}
		if visited++; visited > MaxCgroups || !visit(path.Join(top, name)) {
			return iofs.SkipAll
		}
		if strings.Count(name, "/") >= MaxDepth {
			return iofs.SkipDir
		}
		return nil
	})
}

// OOMKills reads how many processes of a cgroup have been killed for memory. On v2 that
// includes the cgroups below it.
func (fs *FS) OOMKills(cgroup string) Value {
	i, ok := fs.hierarchyOf[Memory]
	if !ok {
		return Value{}
	}
	f := usageFiles[fs.hierarchies[i].unified][0]
	content, _ := os.ReadFile(path.Join(fs.hierarchies[i].dir, cgroup, f.name))
	var s Stats
	f.format.parserFor("")(content, &s)
	return s.Memory.OOMKills
}
