package kernelfile

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// Inotify is a queue of events that is read on demand. fsnotify reads in the background, and so
// cannot tell that no event is still on its way. The zero value is ready to use. See inotify(7).
type Inotify struct {
	fd     FD
	isOpen bool
}

// Watch identifies a watched directory. It is never 0.
type Watch int32

// Event is a change in a watched directory. Its Name points into the [Buffer] that read it.
type Event struct {
	Watch Watch
	Name  []byte
	// Ended is true if the kernel has removed the watch.
	Ended bool
}

// Add watches a directory for the events in mask.
func (in *Inotify) Add(dir string, mask uint32) (Watch, error) {
	if !in.isOpen {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return 0, err
		}
		in.fd, in.isOpen = FD(fd), true
	}
	watch, err := unix.InotifyAddWatch(int(in.fd), dir, mask)
	return Watch(watch), err
}

// IsRefused reports whether an error of [Inotify.Add] would hold for other directories too.
func IsRefused(err error) bool {
	return err != nil && !IsGone(err) && !errors.Is(err, unix.ENAMETOOLONG) && !errors.Is(err, unix.ENOTDIR)
}

// Remove ends a watch, unless the kernel already has.
func (in *Inotify) Remove(watch Watch) { _, _ = unix.InotifyRmWatch(int(in.fd), uint32(watch)) }

// Drain calls visit for each event that is queued now. It returns false if any was lost.
func (in *Inotify) Drain(b *Buffer, visit func(Event)) (complete bool) {
	if !in.isOpen {
		return true
	}
	// struct inotify_event { s32 watch; u32 mask; u32 cookie; u32 length; char name[]; }
	const maskAt, lengthAt, nameAt = 4, 12, 16
	queued, err := unix.IoctlGetUint32(int(in.fd), unix.TIOCINQ)
	complete = err == nil
	for left := int(queued); left > 0; {
		n, err := unix.Read(int(in.fd), b.space())
		if err != nil {
			return false
		}
		left -= n
		for records := b.data[:n]; len(records) > 0; {
			record := records[:nameAt+binary.NativeEndian.Uint32(records[lengthAt:])]
			records = records[len(record):]
			mask := binary.NativeEndian.Uint32(record[maskAt:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			visit(Event{Watch(binary.NativeEndian.Uint32(record)), bytes.TrimRight(record[nameAt:], "\x00"), mask&unix.IN_IGNORED != 0})
		}
	}
	return complete
}

// Close ends all watches. The queue can be used again.
func (in *Inotify) Close() {
	if in.isOpen {
		in.fd.Close()
		in.isOpen = false
	}
}
