package cgroupfs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"container_exporter/internal/linux/kernelfile"
)

// file describes one cgroup interface file.
type file struct {
	controller Controller
	// name may contain a "*", which matches each variant that the kernel has, as in hugetlb.*.current.
	name   string
	parts  Parts
	format format
	// needed reports whether to read this file, given the values from the files before it.
	needed func(*Stats) bool
}

func always(*Stats) bool { return true }

// format returns the parser of a file. variant is the text that the "*" in its name matched.
type format interface{ parserFor(variant string) parser }

func (p parser) parserFor(string) parser { return p }

// processesFile is never held open, because v1 caches the list for each open file.
const processesFile = "cgroup.procs"

// boundFile is a file resolved to a hierarchy and a name on this machine.
type boundFile struct {
	file
	hierarchy int
	path      kernelfile.Name
	parse     parser
}

// bindFiles picks each controller's files for the version that it is mounted in.
func (fs *FS) bindFiles(v1, v2 []file) []boundFile {
	var bound []boundFile
	for h, hierarchy := range fs.hierarchies {
		files := v1
		if hierarchy.unified {
			files = v2
		}
		for _, f := range files {
			if index, ok := fs.hierarchyOf[f.controller]; !ok || index != h {
				continue
			}
			before, after, _ := strings.Cut(f.name, "*")
			for _, f.name = range hierarchy.namesFor(f.name) {
				variant := strings.TrimSuffix(strings.TrimPrefix(f.name, before), after)
				bound = append(bound, boundFile{f, h, kernelfile.NameOf(f.name), f.format.parserFor(variant)})
			}
		}
	}
	return bound
}

// namesFor returns the names that a file has on this machine.
func (h hierarchy) namesFor(name string) []string {
	dir := os.DirFS(h.dir)
	if strings.Contains(name, "*") {
		names, _ := fs.Glob(dir, "*/"+name) // The root of v2 lacks most files.
		inRoot, _ := fs.Glob(dir, name)
		for i := range names {
			names[i] = path.Base(names[i])
		}
		return slices.Compact(slices.Sorted(slices.Values(append(names, inRoot...))))
	}
	for _, candidate := range append([]string{name}, fallbacks[name]...) {
		if _, err := fs.Stat(dir, candidate); err == nil {
			return []string{candidate}
		}
	}
	return []string{name}
}
