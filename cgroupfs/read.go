package cgroupfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"

	"container_exporter/internal/kernelfile"

	"golang.org/x/sys/unix"
)

// ErrGone is the error for a cgroup that vanished after the walk found it.
var ErrGone = errors.New("the cgroup is gone")

// ErrMalformed is wrapped by the error for a file that is not in the kernel's format.
var ErrMalformed = kernelfile.ErrMalformed

// file is one of a cgroup's files.
type file struct {
	controller Controller
	name       string
	parts      Parts
	parse      parser
	// needed tells from the files before it whether this one has anything to add.
	needed func(*Stats) bool
}

func always(*Stats) bool { return true }

// processesFile is never held open: v1 would go on giving the list that it first made.
const processesFile = "cgroup.procs"

// boundFile is a file in its place on this machine.
type boundFile struct {
	file
	hierarchy int
	path      kernelfile.Name
}

// bindFiles picks each controller's files for the version that it is mounted in.
func (fs *FS) bindFiles() []boundFile {
	var bound []boundFile
	for h, hierarchy := range fs.hierarchies {
		files := v1Files
		if hierarchy.unified {
			files = v2Files
		}
		for _, f := range files {
			if home, ok := fs.homes[f.controller]; ok && home == h {
				f.name = hierarchy.nameFor(f.name)
				bound = append(bound, boundFile{f, h, kernelfile.NameOf(f.name)})
			}
		}
	}
	return bound
}

// nameFor returns the name itself, unless the root lacks that file and has a stand-in for it.
func (h hierarchy) nameFor(name string) string {
	for _, candidate := range append([]string{name}, standIns[name]...) {
		if _, err := os.Stat(path.Join(h.dir, candidate)); err == nil {
			return candidate
		}
	}
	return name
}

// Read fills s with the given parts of a cgroup from the last walk. A file that is absent
// or unsupported leaves its figures unknown. So does one that is unreadable or malformed,
// and the error then names the first of those.
func (t *Tree) Read(c *Cgroup, parts Parts, s *Stats) error {
	s.Reset()
	dir := lazyDir{fd: kernelfile.Closed}
	defer dir.fd.Close()
	var first error
	for i := range t.files {
		f := &t.files[i]
		if f.parts&parts == 0 || !c.dirs[f.hierarchy].exists() || !f.needed(s) {
			continue
		}
		content, err := t.content(c, i, &dir)
		if err == nil && !f.parse(content, s) {
			err = ErrMalformed
		}
		switch {
		case err == nil, kernelfile.IsGone(err), errors.Is(err, unix.EOPNOTSUPP):
		case errors.Is(err, ErrGone):
			return ErrGone
		case first == nil:
			first = t.readError(c, f, err)
		}
	}
	if c.parent == nil && !s.Memory.Usage.IsKnown() {
		s.Memory.Usage = sum(s.Memory.Anon, s.Memory.Cache) // The root of v2 has no memory.current.
	}
	return first
}

func (t *Tree) readError(c *Cgroup, f *boundFile, err error) error {
	if errors.Is(err, kernelfile.ErrTooLarge) {
		err = fmt.Errorf("%w: %w", ErrLimit, err)
	}
	return &fs.PathError{Op: "read", Path: path.Join(t.fs.hierarchies[f.hierarchy].dir, c.Path(), f.name), Err: err}
}

func sum(a, b Value) Value {
	m, hasA := a.Get()
	n, hasB := b.Get()
	if !hasA || !hasB {
		return Value{}
	}
	return Known(m + n)
}

// lazyDir is a cgroup's directory in one hierarchy, opened once a file there must be.
type lazyDir struct {
	fd        kernelfile.FD
	hierarchy int
}

// content reads the tree's file number i, and holds it open if there is room.
func (t *Tree) content(c *Cgroup, i int, dir *lazyDir) ([]byte, error) {
	if c.held != nil && c.held[i] != kernelfile.Closed {
		if content, err := t.buffer.Read(c.held[i], kernelfile.Whole); err == nil {
			return content, nil
		}
		// The file was removed, and one of that name may have been made since.
		c.held[i].Close()
		t.held--
	}

	f := &t.files[i]
	fd, err := t.openFile(c, f, dir)
	if err != nil {
		return nil, err
	}
	if f.name == processesFile {
		defer fd.Close()
		return t.buffer.Read(fd, kernelfile.Paged)
	}
	content, err := t.buffer.Read(fd, kernelfile.Whole)
	if err != nil || t.held >= t.maxHeld {
		fd.Close()
		return content, err
	}
	if c.held == nil {
		c.held = slices.Repeat([]kernelfile.FD{kernelfile.Closed}, len(t.files))
	}
	c.held[i] = fd
	t.held++
	return content, nil
}

func (t *Tree) openFile(c *Cgroup, f *boundFile, dir *lazyDir) (kernelfile.FD, error) {
	if dir.fd == kernelfile.Closed || dir.hierarchy != f.hierarchy {
		dir.fd.Close()
		fd, err := t.open(kernelfile.FD.OpenPath, t.roots[f.hierarchy], c.relative)
		if kernelfile.IsGone(err) {
			return fd, ErrGone
		}
		if err != nil {
			return fd, err
		}
		*dir = lazyDir{fd, f.hierarchy}
	}
	return t.open(kernelfile.FD.Open, dir.fd, f.path)
}

// open makes room if descriptors have run out: it lets go of all, and holds fewer from then on.
func (t *Tree) open(
	how func(kernelfile.FD, kernelfile.Name) (kernelfile.FD, error), dir kernelfile.FD, name kernelfile.Name,
) (kernelfile.FD, error) {
	fd, err := how(dir, name)
	if t.held == 0 || !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
		return fd, err
	}
	t.maxHeld = t.held / 2
	t.releaseBelow(t.root)
	return how(dir, name)
}

// HeldFiles returns how many files are held open.
func (t *Tree) HeldFiles() int { return t.held }

func (t *Tree) release(c *Cgroup) {
	for i := range c.held {
		if c.held[i] != kernelfile.Closed {
			c.held[i].Close()
			t.held--
		}
	}
	c.held = nil
}

func (t *Tree) releaseBelow(c *Cgroup) {
	t.release(c)
	for _, child := range c.children {
		t.releaseBelow(child)
	}
}

// spareFiles returns how many descriptors can be held, and leave enough for all else.
func spareFiles() int {
	const reserved = 256
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return max(int(min(limit.Cur, math.MaxInt32))-reserved, 0)
}
