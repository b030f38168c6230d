// Package cgroupfs finds, walks and reads cgroup v1, v2 and hybrid trees.
//
// [Open] finds the hierarchies below a directory. A [Tree] walks them as one, and
// remembers enough between walks to make the next one cheap. A [Reader] reads what it found.
// A [Watcher] reports cgroups as they come and go.
package cgroupfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Layout is the way in which a machine mounts its cgroups.
type Layout string

// The layouts.
const (
	V1     Layout = "v1"
	V2     Layout = "v2"
	Hybrid Layout = "hybrid"
)

// Controller is a part of the kernel that keeps values for each cgroup.
type Controller string

// The controllers that are read. On v2, CPUAcct and Pressure are part of the core.
const (
	CPU      Controller = "cpu"
	CPUAcct  Controller = "cpuacct"
	Memory   Controller = "memory"
	IO       Controller = "io"
	PIDs     Controller = "pids"
	Pressure Controller = "pressure"
	HugeTLB  Controller = "hugetlb"
	CPUSet   Controller = "cpuset"
)

var controllers = [...]Controller{CPU, CPUAcct, Memory, IO, PIDs, Pressure, HugeTLB, CPUSet}

// maxHierarchies is reached when each controller is mounted apart.
const maxHierarchies = len(controllers)

type hierarchy struct {
	dir     string
	unified bool
}

// FS is a machine's cgroup hierarchies. It is safe for concurrent use.
type FS struct {
	root        string
	layout      Layout
	hierarchies []hierarchy
	// hierarchyOf gives the index of each controller's hierarchy.
	hierarchyOf map[Controller]int
	missing     []Controller

	hugePageSizes []string
}

// Open finds the hierarchies at dir, which is normally /sys/fs/cgroup.
func Open(dir string) (*FS, error) {
	fs := &FS{root: dir, layout: V2, hierarchyOf: map[Controller]int{}}
	if !fs.addUnified(dir) {
		if err := fs.addLegacy(dir); err != nil {
			return nil, fmt.Errorf("no readable cgroup tree at %s: %w; "+
				"name the host's tree with --path.cgroupfs, or in a container mount the host's /sys at /sys", dir, err)
		}
	}
	for _, controller := range controllers {
		if _, ok := fs.hierarchyOf[controller]; !ok && !slices.Contains(fs.missing, controller) {
			fs.missing = append(fs.missing, controller)
		}
	}
	// Many nodes lack these two, and no default group needs them.
	fs.missing = slices.DeleteFunc(fs.missing, func(c Controller) bool { return c == HugeTLB || c == CPUSet })
	return fs, nil
}

// Layout tells which kind of tree this is.
func (fs *FS) Layout() Layout { return fs.layout }

// Dir returns where the hierarchy is mounted that has every container's cgroup.
func (fs *FS) Dir() string { return fs.hierarchies[fs.hierarchyOf[CPUAcct]].dir }

// MissingControllers lists the controllers that were off when the tree was opened.
func (fs *FS) MissingControllers() []Controller { return slices.Clone(fs.missing) }

// WithHugePages returns a copy that reads these sizes of huge pages, such as "2MB". The tree cannot
// tell them: on v2, no cgroup has their files until the controller is turned on.
func (fs *FS) WithHugePages(sizes []string) *FS {
	with := *fs
	with.hugePageSizes = sizes
	return &with
}

// Only returns the hierarchies that have a file of the given parts, so that a [Tree] of them
// walks no others.
func (fs *FS) Only(parts Parts) *FS {
	needed := map[int]bool{}
	for _, f := range fs.bindFiles(v1Files, v2Files) {
		needed[f.hierarchy] = needed[f.hierarchy] || f.parts&parts != 0
	}
	only := &FS{root: fs.root, layout: fs.layout, hierarchyOf: map[Controller]int{}, missing: fs.missing, hugePageSizes: fs.hugePageSizes}
	for h, hierarchy := range fs.hierarchies {
		if needed[h] {
			only.add(hierarchy, fs.controllersOf(h))
		}
	}
	return only
}

func (fs *FS) controllersOf(h int) (found []Controller) {
	for controller, index := range fs.hierarchyOf {
		if index == h {
			found = append(found, controller)
		}
	}
	return found
}

// List returns the path of every cgroup, parents first.
func (fs *FS) List() ([]string, error) { return fs.treeBelow("/", hasNoLeaves).walkOnce() }

// addLegacy adds the v1 hierarchies, which are named for their controllers ("cpu,cpuacct").
func (fs *FS) addLegacy(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errors.Unwrap(err)
	}
	for _, entry := range entries {
		mount := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(filepath.Join(mount, "cgroup.procs")); err != nil || !entry.IsDir() {
			continue
		}
		var found []Controller
		for name := range strings.SplitSeq(entry.Name(), ",") {
			if name == "blkio" {
				name = string(IO)
			}
			found = append(found, Controller(name))
		}
		fs.add(hierarchy{dir: mount}, found)
	}
	fs.layout = V1
	if fs.addUnified(filepath.Join(dir, "unified")) {
		fs.layout = Hybrid
	}
	if len(fs.hierarchies) == 0 {
		return errors.New("no controller is mounted there")
	}
	return nil
}

// addUnified gives the v2 hierarchy at dir every controller that has no v1 hierarchy.
func (fs *FS) addUnified(dir string) bool {
	enabled, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return false
	}
	found := []Controller{CPUAcct}
	for _, controller := range controllers {
		if _, taken := fs.hierarchyOf[controller]; taken || controller == CPUAcct || controller == Pressure {
			continue
		}
		// One that is off is still looked for, as it can be enabled later.
		found = append(found, controller)
		if !slices.Contains(strings.Fields(string(enabled)), string(controller)) {
			fs.missing = append(fs.missing, controller)
		}
	}
	if hasPressure(dir) {
		found = append(found, Pressure)
	}
	fs.add(hierarchy{dir: dir, unified: true}, found)
	return true
}

// hasPressure tells whether pressure files exist and answer. A kernel booted without
// psi=1 may have them and refuse to read them, and older ones have none in the root.
func hasPressure(dir string) bool {
	children, _ := os.ReadDir(dir)
	readable := func(dir string) bool {
		_, err := os.ReadFile(filepath.Join(dir, "cpu.pressure"))
		return err == nil
	}
	return readable(dir) || slices.ContainsFunc(children, func(child os.DirEntry) bool {
		return child.IsDir() && readable(filepath.Join(dir, child.Name()))
	})
}

// add assigns h to those of the controllers that we read and that have no hierarchy yet.
func (fs *FS) add(h hierarchy, found []Controller) {
	used := false
	for _, controller := range found {
		if _, taken := fs.hierarchyOf[controller]; !taken && slices.Contains(controllers[:], controller) {
			fs.hierarchyOf[controller] = len(fs.hierarchies)
			used = true
		}
	}
	if used {
		fs.hierarchies = append(fs.hierarchies, h)
	}
}
