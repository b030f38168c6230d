// Package procs reads what /proc tells of a container's processes: their network, their
// limit on open files, and the files that they have open.
package procs

import (
	"bytes"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"

	"container_exporter/internal/kernelfile"
)

// Reader reads one /proc. It is not safe for concurrent use.
type Reader struct {
	dir    string
	buffer kernelfile.Buffer
}

// NewReader returns a reader of the procfs at dir.
func NewReader(dir string) *Reader { return &Reader{dir: dir} }

// Namespace identifies a network namespace. Zero is unknown.
type Namespace uint64

// Process is the main process of a container, or of the host. Its files are opened for
// each read: held open, net/dev would keep a dead container's interfaces in being.
type Process struct {
	PID     int
	Network Namespace

	netDev, limits kernelfile.Name
}

// Init returns process 1, whose network is the host's.
func (r *Reader) Init() *Process { return r.process(1) }

// Member returns the process with that id if it is in the cgroup, or below it. So an id
// that is out of date, or of another PID namespace, gives no stranger's figures.
func (r *Reader) Member(pid int, cgroup string) *Process {
	memberships, err := r.read(r.name(pid, "cgroup"), kernelfile.Whole)
	// Only the last element is sure to show, as the paths are relative to our cgroup namespace.
	leaf := "/" + path.Base(cgroup)
	isMember := bytes.Contains(memberships, []byte(leaf+"\n")) || bytes.Contains(memberships, []byte(leaf+"/"))
	if err != nil || !isMember && !r.isOwnCgroup(memberships) {
		return nil
	}
	return r.process(pid)
}

// isOwnCgroup tells whether a process is in the root of our cgroup namespace, which has no name.
func (r *Reader) isOwnCgroup(memberships []byte) bool {
	if len(memberships) == 0 {
		return false
	}
	theirs := string(memberships) // The buffer is about to be reused.
	ours, err := r.read(kernelfile.NameOf(filepath.Join(r.dir, "self/cgroup")), kernelfile.Whole)
	return err == nil && string(ours) == theirs
}

func (r *Reader) process(pid int) *Process {
	p := &Process{PID: pid, netDev: r.name(pid, "net/dev"), limits: r.name(pid, "limits")}
	// Each namespace has its own net/dev, which unlike ns/net takes no capability to look at.
	if info, err := kernelfile.WorkingDir.Stat(p.netDev); err == nil {
		p.Network = Namespace(info.Inode)
	}
	return p
}

func (r *Reader) name(pid int, file string) kernelfile.Name {
	return kernelfile.NameOf(filepath.Join(r.dir, strconv.Itoa(pid), file))
}

// read returns no content and no error for a process that has ended.
func (r *Reader) read(name kernelfile.Name, shape kernelfile.Shape) ([]byte, error) {
	content, err := r.buffer.ReadFile(kernelfile.WorkingDir, name, shape)
	if err != nil && !kernelfile.IsGone(err) {
		return nil, &fs.PathError{Op: "read", Path: name.String(), Err: err}
	}
	return content, nil
}

// OpenFileLimit reads the soft limit on open files, which is -1 if there is none.
//
//	Max open files            1024                 524288               files
func (r *Reader) OpenFileLimit(p *Process) (limit int64, known bool, err error) {
	content, err := r.read(p.limits, kernelfile.Whole)
	_, rest, _ := bytes.Cut(content, []byte("Max open files"))
	soft, _ := kernelfile.Field(rest)
	if string(soft) == "unlimited" {
		return -1, true, nil
	}
	n, known := kernelfile.Uint(soft)
	return int64(n), known, err
}
