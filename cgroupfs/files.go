package cgroupfs

import (
	"os"
	"path"
	"slices"
	"strings"

	"container_exporter/internal/host/kernelfile"
)

// file describes one cgroup interface file.
type file struct {
	controller Controller
	// name may contain a "*", which stands for each size of huge page, as in hugetlb.*.current.
	name   string
	parts  Parts
	format format
	// when says when to read this file, given the values from the files before it.
	when func(*Stats) occasion
}

func fileNamed(table []file, name string) file {
	return table[slices.IndexFunc(table, func(f file) bool { return f.name == name })]
}

func filesNamed(table []file, names ...string) (files []file) {
	for _, name := range names {
		files = append(files, fileNamed(table, name))
	}
	return files
}

type occasion uint8

const (
	never occasion = iota
	// afterWrite is for a setting. Where no watch reports writes, it is read each time.
	afterWrite
	eachTime
)

func always(*Stats) occasion  { return eachTime }
func setting(*Stats) occasion { return afterWrite }

func (o occasion) onlyIf(isNeeded bool) occasion {
	if !isNeeded {
		return never
	}
	return o
}

// format returns the parser of a file. size is what the "*" in its name stands for.
type format interface{ parserFor(size string) parser }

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
			name := hierarchy.nameFor(f.name)
			sizes := []string{""}
			if strings.Contains(name, "*") {
				sizes = fs.hugePageSizes
			}
			for _, size := range sizes {
				f.name = strings.Replace(name, "*", size, 1)
				bound = append(bound, boundFile{file: f, hierarchy: h, path: kernelfile.NameOf(f.name), parse: f.format.parserFor(size)})
			}
		}
	}
	return bound
}

// nameFor returns the name that a file has on this machine.
func (h hierarchy) nameFor(name string) string {
	for _, candidate := range append([]string{name}, fallbacks[name]...) {
		if _, err := os.Stat(path.Join(h.dir, candidate)); err == nil {
			return candidate
		}
	}
	return name
}
