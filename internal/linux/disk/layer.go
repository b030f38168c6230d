package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"container_exporter/internal/faults"
	"container_exporter/internal/linux"
	"container_exporter/internal/linux/kernelfile"
)

// Layer is a container's writable layer.
type Layer struct {
	Filesystem *Filesystem
	ReadOnly   bool

	paths []string
	// dir is the upperdir of an overlay mount, and empty for other mounts.
	// See https://docs.kernel.org/filesystems/overlayfs.html.
	dir string
	// owner is set for a rootless container, whose user chooses dir.
	owner linux.UID
	size  linux.Measurement[uint64]
}

// LayerSize returns the last measured size of a layer in bytes, and starts a new measurement in the
// background if one is due.
func (m *Monitor) LayerSize(layer *Layer, now time.Time) (uint64, bool) {
	if layer.dir != "" && layer.size.Due(now) && !layer.Filesystem.stuck.Load() {
		layer.size.Measure(m.measurer, func(ctx context.Context) (uint64, bool) {
			size, err := m.walker.measure(ctx, layer.owner, m.paths.Rootfs, layer.dir)
			switch {
			case err == nil, kernelfile.IsGone(err), ctx.Err() != nil:
			case errors.Is(err, errTooDeep):
				m.faults.Record(faults.Limit, "A writable layer is too deep to measure", err)
			default:
				m.faults.Record(faults.OfRead(err),
					"Cannot measure writable layers; that takes the host's root and CAP_DAC_READ_SEARCH", err)
			}
			return size, err == nil
		})
	}
	return layer.size.Get(now)
}

// maxLayerDepth bounds the descriptors that a walk has open.
const maxLayerDepth = 128

var errTooDeep = fmt.Errorf("its directories are deeper than %d", maxLayerDepth)

// walker sums the disk usage of a tree, as du does. Of the files, it remembers only those with
// several hard links.
type walker struct {
	buffer kernelfile.Buffer
	size   uint64
	linked map[uint64]bool
}

func (w *walker) measure(ctx context.Context, owner linux.UID, rootfs, dir string) (uint64, error) {
	file, err := owner.OpenPath(rootfs, dir)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	parent, name := kernelfile.FD(file.Fd()), kernelfile.NameOf(".")
	top, err := parent.Stat(name)
	if err == nil {
		w.size = top.DiskBytes
		err = w.addBelow(ctx, parent, name, 0)
	}
	w.linked = nil
	if err != nil {
		return 0, &fs.PathError{Op: "measure", Path: dir, Err: err}
	}
	return w.size, nil
}

func (w *walker) addBelow(ctx context.Context, parent kernelfile.FD, name kernelfile.Name, depth int) error {
	if depth > maxLayerDepth {
		return errTooDeep
	}
	dir, err := parent.OpenSubdir(name)
	if err != nil {
		return err
	}
	defer dir.Close()

	var subdirs []kernelfile.Name
	var failure error
	err = w.buffer.List(dir, func(entry kernelfile.Entry) {
		info, err := dir.Stat(entry.Name)
		if err != nil {
			if !kernelfile.IsGone(err) {
				failure = err
			}
			return
		}
		if info.IsDir {
			subdirs = append(subdirs, kernelfile.Name(strings.Clone(string(entry.Name))))
		}
		w.add(info)
	})
	if err = errors.Join(err, failure, ctx.Err()); err != nil {
		return err
	}
	for _, subdir := range subdirs {
		if err := w.addBelow(ctx, dir, subdir, depth+1); err != nil && !kernelfile.IsGone(err) {
			return err
		}
	}
	return nil
}

func (w *walker) add(info kernelfile.Info) {
	if !info.IsDir && info.Links > 1 {
		if w.linked[info.Inode] {
			return
		}
		if w.linked == nil {
			w.linked = map[uint64]bool{}
		}
		w.linked[info.Inode] = true
	}
	w.size += info.DiskBytes
}
