package kernelfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Inotify is a queue of events that is read on demand, so its reader can tell that no event is
// still on its way. The zero value is ready to use, and its events wake nothing. See inotify(7).
type Inotify struct {
	fd     FD
	isOpen bool
	// polled has fd in Go's poller, which each event then wakes. It is nil unless the queue is waited for.
	polled *os.File
}

// Watch identifies a watched directory. It is never 0.
type Watch int32

// Event is a change in a watched directory. Its Name points into the [Buffer] that read it.
type Event struct {
	Watch Watch
	Name  []byte
	mask  uint32
}

// Has reports whether the event has any of the flags in mask.
func (e Event) Has(mask uint32) bool { return e.mask&mask != 0 }

func (in *Inotify) open() error {
	if in.isOpen {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("inotify_init1", err)
	}
	in.fd = FD(fd)
	in.isOpen = true
	return nil
}

// OpenForWait prepares the queue for [Inotify.Wait]. It is called once.
func (in *Inotify) OpenForWait() error {
	if err := in.open(); err != nil {
		return err
	}
	in.polled = os.NewFile(uintptr(in.fd), "inotify")
	return nil
}

// Wait calls drain at once and after each new event, until ctx ends. It returns at once unless
// [Inotify.OpenForWait] has succeeded. Watches may be added and removed meanwhile.
func (in *Inotify) Wait(ctx context.Context, drain func()) {
	file := in.polled
	conn, err := file.SyscallConn()
	if err != nil {
		return
	}
	// A deadline ends the wait, and leaves the descriptor open for the queue's other users.
	stop := context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(longAgo) })
	defer stop()
	_ = conn.Read(func(uintptr) (done bool) { // Its error is that deadline.
		drain()
		return ctx.Err() != nil
	})
}

var longAgo = time.Unix(1, 0)

// Add watches a directory for the events in mask. A directory has one watch, whatever its path.
func (in *Inotify) Add(dir string, mask uint32) (Watch, error) {
	if err := in.open(); err != nil {
		return 0, err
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
	queued, err := unix.IoctlGetUint32(int(in.fd), unix.TIOCINQ)
	complete = err == nil
	for left := int(queued); left > 0; {
		n, err := unix.Read(int(in.fd), b.space())
		if err != nil {
			return false
		}
		left -= n
		for records := b.data[:n]; len(records) > 0; {
			var event Event
			event, records = nextEvent(records)
			if event.Has(unix.IN_Q_OVERFLOW) {
				complete = false
			}
			visit(event)
		}
	}
	return complete
}

// nextEvent decodes the first of the records:
//
//	struct inotify_event { s32 watch; u32 mask; u32 cookie; u32 length; char name[]; }
func nextEvent(records []byte) (event Event, rest []byte) {
	const (
		maskAt   = 4
		lengthAt = 12
		nameAt   = 16
	)
	end := nameAt + binary.NativeEndian.Uint32(records[lengthAt:])
	event = Event{
		Watch: Watch(binary.NativeEndian.Uint32(records)),
		Name:  bytes.TrimRight(records[nameAt:end], "\x00"),
		mask:  binary.NativeEndian.Uint32(records[maskAt:]),
	}
	return event, records[end:]
}

// Close ends all watches. The queue is then like the zero value.
func (in *Inotify) Close() {
	switch {
	case in.polled != nil:
		_ = in.polled.Close() // Nothing was written, so nothing can be lost.
	case in.isOpen:
		in.fd.Close()
	}
	*in = Inotify{}
}
