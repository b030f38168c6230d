package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
)

const (
	// maxDepth bounds the descriptors that a walk has open.
	maxDepth = 128
	// maxLinked bounds the files whose other hard links a walk has yet to meet.
	maxLinked = 500_000
)

var (
	errLimit   = errors.New("past a limit")
	errTooDeep = fmt.Errorf("%w: its directories are deeper than %d", errLimit, maxDepth)
	errLinked  = fmt.Errorf("%w: over %d of its files have hard links elsewhere", errLimit, maxLinked)
	// errPaused ends one step of a walk.
	errPaused = errors.New("paused")
)

// tree is a directory of the host, or some of the files in it.
type tree struct {
	dir string
	// owner is set for a rootless container, whose user chooses dir.
	owner host.UID
	// filesOnly takes only the files in dir itself whose names begin with prefix, as for logs.
	filesOnly bool
	prefix    string
}

// walk sums the disk usage of a tree as du -x does, in steps. It holds no file open between them,
// as that would keep the file system from being unmounted.
type walk struct {
	tree
	rootfs     string
	filesystem *Filesystem

	size uint64
	// Each step adds at least one file, however slow the disk is.
	files, filesAtPause uint64
	// linked has how many more links of each file are to come.
	linked map[uint64]uint32
	// resume is the path to the entry at which the last step paused.
	resume  []position
	started bool

	deadline time.Time
	buffers  *walkBuffers
}

// walkBuffers has a buffer for the entries of each directory that a walk has open.
type walkBuffers = [maxDepth + 1]kernelfile.Buffer

type position struct {
	offset int64
	name   kernelfile.Name
}

// step walks on for about that long, and tells whether the walk has ended.
func (w *walk) step(length time.Duration, buffers *walkBuffers) (done bool, err error) {
	file, err := w.owner.OpenPath(w.rootfs, w.dir)
	if err != nil {
		return true, err
	}
	defer file.Close()
	dir := kernelfile.FD(file.Fd())
	self := kernelfile.NameOf(".")
	top, err := dir.Stat(self)
	if err == nil && !w.filesystem.hasDevice(top.Device) {
		err = errWrongFilesystem
	}
	if err == nil {
		if !w.started && !w.filesOnly {
			w.size = top.DiskBytes
		}
		w.started = true
		w.deadline = time.Now().Add(length)
		w.buffers = buffers
		resume := w.resume
		w.resume = nil
		err = w.addBelow(dir, self, 0, resume)
	}
	switch {
	case errors.Is(err, errPaused):
		return false, nil
	case err != nil:
		return true, &fs.PathError{Op: "measure", Path: w.dir, Err: err}
	}
	return true, nil
}

// addBelow adds a directory's entries, from the first position in resume if there is one.
func (w *walk) addBelow(parent kernelfile.FD, name kernelfile.Name, depth int, resume []position) error {
	if depth > maxDepth {
		return errTooDeep
	}
	dir, err := parent.OpenSubdir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	var from position
	if len(resume) > 0 {
		from, resume = resume[0], resume[1:]
	}
	var failure error
	err = w.buffers[depth].ListFrom(dir, from.offset, func(entry kernelfile.Entry) bool {
		if entry.Name == from.name && len(resume) > 0 { // The last step paused inside it.
			failure = w.addBelow(dir, entry.Name, depth+1, resume)
		} else {
			failure = w.add(dir, entry.Name, depth)
		}
		resume = nil
		if errors.Is(failure, errPaused) {
			at := position{offset: entry.Offset, name: kernelfile.Name(strings.Clone(string(entry.Name)))}
			w.resume = slices.Insert(w.resume, 0, at)
		} else if isReplaced(failure) {
			failure = nil
		}
		return failure == nil
	})
	return errors.Join(err, failure)
}

// isReplaced reports whether an entry was removed, or became a link or a file, during the walk.
func isReplaced(err error) bool {
	return kernelfile.IsGone(err) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (w *walk) add(dir kernelfile.FD, name kernelfile.Name, depth int) error {
	if !strings.HasPrefix(string(name), w.prefix) {
		return nil
	}
	if w.files > w.filesAtPause && time.Now().After(w.deadline) {
		w.filesAtPause = w.files
		return errPaused
	}
	info, err := dir.Stat(name)
	if err != nil || info.IsMount || !w.filesystem.hasDevice(info.Device) && info.IsDir || info.IsDir && w.filesOnly {
		return err
	}
	w.files++
	if !info.IsDir && info.Links > 1 {
		if isFirst, err := w.noteLink(info); !isFirst {
			return err
		}
	}
	w.size += info.DiskBytes
	if info.IsDir {
		return w.addBelow(dir, name, depth+1, nil)
	}
	return nil
}

func (w *walk) noteLink(info kernelfile.Info) (isFirst bool, err error) {
	left, seen := w.linked[info.Inode]
	switch {
	case seen && left == 1:
		delete(w.linked, info.Inode)
	case seen:
		w.linked[info.Inode]--
	case len(w.linked) == maxLinked:
		return false, errLinked
	default:
		if w.linked == nil {
			w.linked = map[uint64]uint32{}
		}
		w.linked[info.Inode] = uint32(info.Links - 1)
	}
	return !seen, nil
}
