package host

import (
	"context"
	"io/fs"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host/kernelfile"
)

// OpenFiles counts the open files and sockets of a set of processes.
type OpenFiles struct {
	Files, Sockets uint64
	// HasFiles is false if no process could be read. HasSockets needs more privileges.
	HasFiles, HasSockets bool
}

// CountOpenFiles skips processes that have exited. Its cost is linear in the number of files. On
// error, it still returns the counts that are complete.
func (r *ProcReader) CountOpenFiles(ctx context.Context, pids []int) (OpenFiles, error) {
	var count OpenFiles
	var linkErr error
	for _, pid := range pids {
		if ctx.Err() != nil {
			return OpenFiles{}, nil
		}
		name := filepath.Join(r.dir, strconv.Itoa(pid), "fd")
		dir, err := kernelfile.WorkingDir.OpenDir(kernelfile.NameOf(name))
		if err == nil {
			err = r.buffer.List(dir, func(entry kernelfile.Entry) {
				count.Files++
				if linkErr != nil {
					return
				}
				if socket, err := isSocket(dir, entry.Name); socket {
					count.Sockets++
				} else if err != nil && !kernelfile.IsGone(err) {
					linkErr = &fs.PathError{Op: "readlink", Path: filepath.Join(name, entry.Name.String()), Err: err}
				}
			})
			dir.Close()
		}
		if err != nil && !kernelfile.IsGone(err) {
			return OpenFiles{}, &fs.PathError{Op: "list", Path: name, Err: err}
		}
		count.HasFiles = count.HasFiles || err == nil
	}
	count.HasSockets = count.HasFiles && linkErr == nil
	return count, linkErr
}

func isSocket(dir kernelfile.FD, link kernelfile.Name) (bool, error) {
	const prefix = "socket:"
	var target [len(prefix)]byte
	_, err := unix.Readlinkat(int(dir), link.String(), target[:])
	return string(target[:]) == prefix, err
}
