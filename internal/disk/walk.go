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
	// maxWaiting bounds the subdirectories that a walk notes in one directory before it enters them.
	maxWaiting = 4096
	// maxRestarts keeps a tree whose directories come and go from being walked for ever.
	maxRestarts = 2
)

var (
	errLimit   = errors.New("past a limit")
	errTooDeep = fmt.Errorf("%w: its directories are deeper than %d", errLimit, maxDepth)
	errLinked  = fmt.Errorf("%w: over %d of its files have hard links elsewhere", errLimit, maxLinked)
	// errPaused ends one step of a walk.
	errPaused = errors.New("paused")
	// errMoved says that a directory which the walk was in has left its parent.
	errMoved = errors.New("moved")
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
// as that would keep the file system from being unmounted. So it knows directories by their inodes,
// which a rename leaves as they are.
type walk struct {
	tree
	rootfs     string
	filesystem *Filesystem

	progress
	restarts int

	deadline time.Time
	// hasAdvanced lets each step add at least one file, however slow the disk is.
	hasAdvanced bool
	buffer      *kernelfile.Buffer
}

// progress is what a walk forgets if it starts again.
type progress struct {
	size, files uint64
	// linked has how many more links of each file are to come.
	linked map[uint64]uint32
	// top is nil before the first step.
	top *visit
}

// visit is a directory that a walk has found, and how far it has come in there.
type visit struct {
	name  kernelfile.Name
	inode uint64
	// entries counts those that were read, and offset is where its listing goes on.
	entries             int
	offset              int64
	isEntered, isListed bool
	// waiting has the subdirectories that are yet to be finished. The last has the turn.
	waiting []visit
}

// step walks on for about that long, and tells whether the walk has ended.
func (w *walk) step(length time.Duration, buffer *kernelfile.Buffer) (done bool, err error) {
	file, err := w.owner.OpenPath(w.rootfs, w.dir)
	if err != nil {
		return true, err
	}
	defer file.Close()
	w.deadline = time.Now().Add(length)
	w.hasAdvanced = false
	w.buffer = buffer
	switch err := w.addTop(kernelfile.FD(file.Fd())); {
	case errors.Is(err, errMoved):
		w.progress = progress{}
		w.restarts++
		return false, nil
	case errors.Is(err, errPaused):
		return false, nil
	case err != nil:
		return true, &fs.PathError{Op: "measure", Path: w.dir, Err: err}
	}
	return true, nil
}

var self = kernelfile.NameOf(".")

func (w *walk) addTop(path kernelfile.FD) error {
	dir, err := path.OpenSubdir(self)
	if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Stat(self)
	switch {
	case err != nil:
		return err
	case !w.filesystem.hasDevice(info.Device):
		return errWrongFilesystem
	case w.top == nil, w.top.inode != info.Inode:
		w.progress = progress{top: &visit{inode: info.Inode}}
		if !w.filesOnly {
			w.size = info.DiskBytes
		}
	}
	return w.addBelow(dir, w.top, 0)
}

// addBelow adds what is left of a directory: its entries first, and then what is in its subdirectories.
func (w *walk) addBelow(dir kernelfile.FD, v *visit, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	for !v.isListed || len(v.waiting) > 0 {
		isInSubdir := len(v.waiting) > 0 && v.waiting[len(v.waiting)-1].isEntered
		if !v.isListed && len(v.waiting) < maxWaiting && !isInSubdir {
			if err := w.list(dir, v); err != nil {
				return err
			}
		}
		if err := w.addWaiting(dir, v, depth); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) isTimeUp() bool { return w.hasAdvanced && time.Now().After(w.deadline) }

// list adds a directory's entries, until they end or enough subdirectories wait.
func (w *walk) list(dir kernelfile.FD, v *visit) error {
	wasPaused := v.entries > 0
	var failure error
	v.isListed = true
	err := w.buffer.ListFrom(dir, v.offset, func(entry kernelfile.Entry) bool {
		switch {
		case w.isTimeUp():
			failure = errPaused
		case len(v.waiting) < maxWaiting:
			v.entries++
			failure = w.add(dir, entry.Name, v)
			return failure == nil
		}
		v.isListed = false
		v.offset = entry.Offset
		return false
	})
	if err := errors.Join(kernelfile.UnlessGone(err), failure); err != nil {
		return err
	}
	// A rename during the pause may have moved a subdirectory across it. Reading a larger directory again would take too long.
	if wasPaused && v.isListed && v.entries < maxWaiting {
		return w.noteSubdirsAnew(dir, v)
	}
	return nil
}

func (w *walk) add(dir kernelfile.FD, name kernelfile.Name, parent *visit) error {
	w.hasAdvanced = true
	if !strings.HasPrefix(string(name), w.prefix) {
		return nil
	}
	info, err := dir.Stat(name)
	switch {
	case err != nil, info.IsMount:
		return kernelfile.UnlessGone(err)
	case info.IsDir:
		w.noteSubdir(parent, name, info)
		return nil
	case info.Links > 1:
		if isFirst, err := w.noteLink(info); !isFirst {
			return err
		}
	}
	w.files++
	w.size += info.DiskBytes
	return nil
}

func (w *walk) noteSubdir(parent *visit, name kernelfile.Name, info kernelfile.Info) {
	if info.IsDir && !info.IsMount && !w.filesOnly && w.filesystem.hasDevice(info.Device) {
		parent.waiting = append(parent.waiting, visit{name: cloneName(name), inode: info.Inode})
	}
}

func cloneName(name kernelfile.Name) kernelfile.Name {
	return kernelfile.Name(strings.Clone(string(name)))
}

// noteSubdirsAnew is for a directory of which no subdirectory has been entered.
func (w *walk) noteSubdirsAnew(dir kernelfile.FD, v *visit) error {
	v.waiting = nil
	return w.listAgain(dir, func(entry kernelfile.Entry) {
		if !entry.MaybeDir {
			return
		}
		if info, err := dir.Stat(entry.Name); err == nil {
			w.noteSubdir(v, entry.Name, info)
		}
	})
}

// listAgain reads a directory from its start, with no pause.
func (w *walk) listAgain(dir kernelfile.FD, each func(kernelfile.Entry)) error {
	again, err := dir.OpenSubdir(self)
	if err != nil {
		return kernelfile.UnlessGone(err)
	}
	defer again.Close()
	return kernelfile.UnlessGone(w.buffer.List(again, each))
}

// addWaiting adds what is in the subdirectories that wait.
func (w *walk) addWaiting(dir kernelfile.FD, v *visit, depth int) error {
	hasNewNames := false
	for len(v.waiting) > 0 {
		if w.isTimeUp() {
			return errPaused
		}
		next := &v.waiting[len(v.waiting)-1]
		isThere, err := w.enter(dir, next, depth+1)
		switch {
		case err != nil:
			return err
		case !isThere && !hasNewNames: // Once in a step is enough, and a tree that is being removed would ask for each.
			hasNewNames = true
			if err := w.followRenames(dir, v); err != nil {
				return err
			}
			continue
		case !isThere && next.isEntered && w.restarts < maxRestarts:
			return errMoved
		}
		v.waiting = slices.Delete(v.waiting, len(v.waiting)-1, len(v.waiting))
		w.hasAdvanced = true
	}
	return nil
}

// enter adds what is left of a subdirectory, if that still has its name.
func (w *walk) enter(parent kernelfile.FD, v *visit, depth int) (isThere bool, err error) {
	dir, err := parent.OpenSubdir(v.name)
	if kernelfile.IsGone(err) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer dir.Close()
	info, err := dir.Stat(self)
	if err != nil || info.Inode != v.inode {
		return false, err
	}
	if !v.isEntered {
		w.size += info.DiskBytes
	}
	v.isEntered = true
	return true, w.addBelow(dir, v, depth)
}

// followRenames gives the subdirectories that wait their present names.
func (w *walk) followRenames(dir kernelfile.FD, v *visit) error {
	byInode := make(map[uint64]*visit, len(v.waiting))
	for i := range v.waiting {
		byInode[v.waiting[i].inode] = &v.waiting[i]
	}
	return w.listAgain(dir, func(entry kernelfile.Entry) {
		if sub := byInode[entry.Inode]; sub != nil && sub.name != entry.Name {
			sub.name = cloneName(entry.Name)
		}
	})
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
