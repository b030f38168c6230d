package host

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/cgroups/v3"

	"container_exporter/internal/host/kernelfile"
)

// ProcReader reads one /proc. It is not safe for concurrent use.
type ProcReader struct {
	dir    string
	buffer kernelfile.Buffer
}

// NewProcReader returns a reader of the procfs at dir.
func NewProcReader(dir string) *ProcReader { return &ProcReader{dir: dir} }

// Namespace identifies a network namespace. Zero is unknown.
type Namespace uint64

// Process is the main process of a container, or of the host. Its files are opened for each read,
// because an open net/dev would keep an exited container's network namespace alive.
type Process struct {
	PID     int
	Network Namespace

	netDev, limits kernelfile.Name
}

// Init returns process 1, whose network is the host's.
func (r *ProcReader) Init() *Process { return r.process(1) }

// Member returns the process with that PID if it is in the cgroup or a descendant. The check keeps
// a stale PID, or one from another PID namespace, from giving another container's values.
func (r *ProcReader) Member(pid int, cgroup string) *Process {
	if _, ok := r.CgroupBelow(pid, cgroup); ok || r.sharesOurCgroup(pid) {
		return r.process(pid)
	}
	return nil
}

// CgroupBelow tells whether a process is in the cgroup or a descendant, and gives the path from there.
// The kernel's paths are relative to our cgroup namespace, so only the last element is reliable.
// See https://docs.kernel.org/admin-guide/cgroup-v2.html.
func (r *ProcReader) CgroupBelow(pid int, cgroup string) (below string, ok bool) {
	for _, member := range r.cgroupsOf(strconv.Itoa(pid)) {
		if _, below, ok := strings.Cut(member+"/", "/"+path.Base(cgroup)+"/"); ok {
			return below, true
		}
	}
	return "", false
}

// sharesOurCgroup is for our own container, whose path in our namespace lacks even its last element.
func (r *ProcReader) sharesOurCgroup(pid int) bool {
	theirs := r.cgroupsOf(strconv.Itoa(pid))
	return theirs != nil && slices.Equal(theirs, r.cgroupsOf("self"))
}

// cgroupsOf returns a process's cgroup in each hierarchy, or nil if it has ended.
func (r *ProcReader) cgroupsOf(process string) []string {
	v1, v2, err := cgroups.ParseCgroupFileUnified(filepath.Join(r.dir, process, "cgroup"))
	if err != nil {
		return nil
	}
	return append(slices.Sorted(maps.Values(v1)), v2)
}

func (r *ProcReader) process(pid int) *Process {
	p := &Process{PID: pid, netDev: r.name(pid, "net/dev"), limits: r.name(pid, "limits")}
	// The inode of net/dev identifies the namespace. Unlike ns/net, it needs no capability to stat.
	if info, err := kernelfile.WorkingDir.Stat(p.netDev); err == nil {
		p.Network = Namespace(info.Inode)
	}
	return p
}

func (r *ProcReader) name(pid int, file string) kernelfile.Name {
	return kernelfile.NameOf(filepath.Join(r.dir, strconv.Itoa(pid), file))
}

// read returns no content and no error for a process that has ended.
func (r *ProcReader) read(name kernelfile.Name, shape kernelfile.Shape) ([]byte, error) {
	content, err := r.buffer.ReadFile(kernelfile.WorkingDir, name, shape)
	if err != nil && !kernelfile.IsGone(err) {
		return nil, &fs.PathError{Op: "read", Path: name.String(), Err: err}
	}
	return content, nil
}

// OpenFileLimit reads the soft limit on open files, which is -1 if there is none.
//
//	Max open files            1024                 524288               files
func (r *ProcReader) OpenFileLimit(p *Process) (limit int64, known bool, err error) {
	content, err := r.read(p.limits, kernelfile.Whole)
	_, rest, _ := bytes.Cut(content, []byte("Max open files"))
	soft, _ := kernelfile.Field(rest)
	if string(soft) == "unlimited" {
		return -1, true, nil
	}
	n, known := kernelfile.Uint(soft)
	return int64(n), known, err
}
