package follow

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"container_exporter/internal/host"
	"container_exporter/internal/host/kernelfile"
)

// fileEvents are those of a file that is made, written, replaced or removed.
const fileEvents = unix.IN_ONLYDIR | unix.IN_CREATE | unix.IN_MODIFY | unix.IN_MOVE | unix.IN_DELETE

// WatchFile calls changed when the file of that name in dir changes. changed must not block, or
// call the watcher. It closes dir, and does nothing if it cannot watch: the next listing then
// finds the change.
func (w *Watcher) WatchFile(dir *os.File, name string, changed func()) (stop func()) {
	defer dir.Close()
	// Adding a watch on a user's FUSE mount could hang, and hold up those of other users.
	var filesystem unix.Statfs_t
	err := unix.Fstatfs(int(dir.Fd()), &filesystem)
	if err != nil || filesystem.Type == unix.FUSE_SUPER_MAGIC {
		return func() {}
	}
	file := &watchedFile{name: name, changed: changed}
	watch, ok := w.files.add(host.PathOf(dir), file)
	if !ok {
		return func() {}
	}
	return func() { w.files.remove(watch, file) }
}

// fileWatcher watches files in a runtime's directories. It takes an inotify instance with the first.
type fileWatcher struct {
	// opened is closed once inotify can be waited for.
	opened chan struct{}

	// inotifyMu is held while watches are added and removed. It is taken before mu.
	inotifyMu sync.Mutex
	inotify   kernelfile.Inotify
	isOpen    bool
	isClosed  bool

	// mu is all that an event needs, and is not held during I/O.
	mu sync.Mutex
	// dirs has the files of each watch, as inotify has only one for each directory.
	dirs map[kernelfile.Watch]map[*watchedFile]bool
}

type watchedFile struct {
	name    string
	changed func()
}

func newFileWatcher() *fileWatcher {
	return &fileWatcher{opened: make(chan struct{}), dirs: map[kernelfile.Watch]map[*watchedFile]bool{}}
}

func (w *fileWatcher) add(dir string, file *watchedFile) (watch kernelfile.Watch, ok bool) {
	w.inotifyMu.Lock()
	defer w.inotifyMu.Unlock()
	if w.isClosed {
		return 0, false
	}
	if !w.isOpen {
		if err := w.inotify.OpenForWait(); err != nil {
			return 0, false
		}
		w.isOpen = true
		close(w.opened)
	}
	watch, err := w.inotify.Add(dir, fileEvents)
	if err != nil {
		return 0, false
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs[watch] == nil {
		w.dirs[watch] = map[*watchedFile]bool{}
	}
	w.dirs[watch][file] = true
	return watch, true
}

func (w *fileWatcher) remove(watch kernelfile.Watch, file *watchedFile) {
	w.inotifyMu.Lock()
	defer w.inotifyMu.Unlock()

	w.mu.Lock()
	delete(w.dirs[watch], file)
	wasLast := len(w.dirs[watch]) == 0
	if wasLast {
		delete(w.dirs, watch)
	}
	w.mu.Unlock()

	if wasLast && !w.isClosed {
		w.inotify.Remove(watch)
	}
}

// run follows events until ctx ends, and then closes the watcher.
func (w *fileWatcher) run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-w.opened:
		var events kernelfile.Buffer
		w.inotify.Wait(ctx, func() {
			complete := w.inotify.Drain(&events, w.notify)
			if !complete {
				w.notifyAll()
			}
		})
	}

	w.inotifyMu.Lock()
	defer w.inotifyMu.Unlock()
	w.inotify.Close()
	w.isClosed = true
}

func (w *fileWatcher) notify(event kernelfile.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file := range w.dirs[event.Watch] {
		if file.name == string(event.Name) {
			file.changed()
		}
	}
}

func (w *fileWatcher) notifyAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, files := range w.dirs {
		for file := range files {
			file.changed()
		}
	}
}
