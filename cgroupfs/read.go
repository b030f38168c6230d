package cgroupfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// ErrGone is returned for a cgroup that was removed after the walk found it.
var ErrGone = errors.New("the cgroup is gone")

// ErrMalformed is wrapped by the error for a file that is not in the kernel's format.
var ErrMalformed = kernelfile.ErrMalformed

// Reader reads the cgroups of a [Tree]. Between walks, several readers may run concurrently, as
// long as they read different cgroups.
type Reader struct {
	tree   *Tree
	buffer kernelfile.Buffer
	text   []byte
	// dir is the current cgroup's directory in one hierarchy. It is opened on first use.
	dir       kernelfile.FD
	hierarchy int
}

// NewReader returns a reader, which is not safe for concurrent use.
func (t *Tree) NewReader() *Reader { return &Reader{tree: t, dir: kernelfile.Closed} }

// Read fills s with the given parts of a cgroup from the last walk. The values of a file that is
// absent, unsupported, unreadable or malformed stay unknown. The error names the first unreadable
// or malformed file.
func (r *Reader) Read(c *Cgroup, parts Parts, s *Stats) error {
	err := r.read(c, parts, s)
	if isOutOfFDs(err) {
		r.tree.halveHeldLimit()
		err = r.read(c, parts, s)
	}
	return err
}

func (r *Reader) read(c *Cgroup, parts Parts, s *Stats) error {
	t := r.tree
	t.heldMu.RLock()
	defer t.heldMu.RUnlock()
	defer r.dir.Close()
	s.Reset()
	if c.parent == nil && parts&(MemoryTotal|SwapUsage) != 0 {
		parts |= MemoryTotal | MemoryBreakdown // The root of v2 has no memory.current.
	}
	var first error
	for i := range t.files {
		f := &t.files[i]
		if f.parts&parts == 0 || !c.dirs[f.hierarchy].exists() {
			continue
		}
		read := r.content
		when := f.when(s)
		switch {
		case when == never:
			continue
		case when == afterWrite && c.dirs[f.hierarchy].watch != 0:
			read = r.constant
		}
		content, err := read(c, i)
		if err == nil && !f.parse(content, s) {
			err = ErrMalformed
		}
		switch {
		case err == nil, isAbsent(err):
		case errors.Is(err, ErrGone):
			return ErrGone
		case first == nil:
			first = t.readError(c, f, err)
		}
	}
	if c.parent == nil && !s.Memory.Usage.IsKnown() {
		s.Memory.Usage = sum(s.Memory.Anon, s.Memory.Cache)
	}
	return first
}

// isAbsent reports whether err only means that the cgroup has no such value. EOPNOTSUPP comes from
// pressure files when PSI is off, and from cgroup.procs in a threaded cgroup.
// See https://docs.kernel.org/admin-guide/cgroup-v2.html.
func isAbsent(err error) bool { return kernelfile.IsGone(err) || errors.Is(err, unix.EOPNOTSUPP) }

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

// content reads the tree's file number i, and holds it open if the limit allows.
func (r *Reader) content(c *Cgroup, i int) ([]byte, error) {
	if c.held != nil && c.held[i] != kernelfile.Closed {
		if content, err := r.buffer.Read(c.held[i], kernelfile.Whole); err == nil {
			return content, nil
		}
		r.tree.closeFile(c, i) // The file was removed, and may have been recreated since.
	}

	f := &r.tree.files[i]
	if f.name == processesFile {
		return r.once(c, f, kernelfile.Paged)
	}
	fd, err := r.open(c, f)
	if err != nil {
		return nil, err
	}
	content, err := r.buffer.Read(fd, kernelfile.Whole)
	if err != nil || !r.tree.hold(c, i, fd) {
		fd.Close()
	}
	return content, err
}

// once reads a file without holding it open.
func (r *Reader) once(c *Cgroup, f *boundFile, shape kernelfile.Shape) ([]byte, error) {
	fd, err := r.open(c, f)
	if err != nil {
		return nil, err
	}
	defer fd.Close()
	return r.buffer.Read(fd, shape)
}

func (r *Reader) open(c *Cgroup, f *boundFile) (kernelfile.FD, error) {
	if r.dir == kernelfile.Closed || r.hierarchy != f.hierarchy {
		r.dir.Close()
		dir, err := r.tree.roots[f.hierarchy].OpenPath(c.relative)
		if kernelfile.IsGone(err) {
			return dir, ErrGone
		}
		if err != nil {
			return dir, err
		}
		r.dir = dir
		r.hierarchy = f.hierarchy
	}
	return r.dir.Open(f.path)
}
