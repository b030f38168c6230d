package follow

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host"
)

// watchedDir is a directory of a runtime, which is watched through an open file.
type watchedDir struct {
	file *os.File
	info fs.FileInfo
	// subscribers has the name that each waits for.
	subscribers map[*func()]string
}

func (d *watchedDir) notify(name string) {
	if d == nil {
		return
	}
	for changed, wanted := range d.subscribers {
		if name == wanted {
			(*changed)()
		}
	}
}

// WatchFile calls changed when the file of that name in dir changes. changed must not block, or
// call the watcher. It takes dir over, and does nothing if it cannot watch.
func (w *Watcher) WatchFile(dir *os.File, name string, changed func()) (stop func()) {
	// Adding a watch on a user's FUSE mount could hang while the lock is held.
	var filesystem unix.Statfs_t
	info, err := dir.Stat()
	if err != nil || w.inotify == nil || unix.Fstatfs(int(dir.Fd()), &filesystem) != nil || filesystem.Type == unix.FUSE_SUPER_MAGIC {
		_ = dir.Close()
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.addDir(dir, info)
	d.subscribers[&changed] = name
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(d.subscribers, &changed); len(d.subscribers) == 0 && w.dirs[host.PathOf(d.file)] == d {
			_ = w.inotify.Remove(host.PathOf(d.file)) // The kernel may have removed the watch.
			delete(w.dirs, host.PathOf(d.file))
			_ = d.file.Close()
		}
	}
}

// addDir shares a watch, as inotify has only one for each directory.
func (w *Watcher) addDir(dir *os.File, info fs.FileInfo) *watchedDir {
	for _, d := range w.dirs {
		if os.SameFile(d.info, info) {
			_ = dir.Close()
			return d
		}
	}
	d := &watchedDir{dir, info, map[*func()]string{}}
	w.dirs[host.PathOf(dir)] = d
	_ = w.inotify.Add(host.PathOf(dir)) // Without it, the next listing finds the change.
	return d
}
