package running

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// acceptPoll is how often to look whether the server has accepted a connection, of which the kernel
// tells its client nothing. It is too short for a person to notice.
const acceptPoll = 20 * time.Millisecond

// isTrusted reports whether uid is root or our own user, who gain nothing by deceiving us. UIDs are
// relative to our user namespace, so a rootless container's root is not 0.
func isTrusted(uid uint64) bool { return uid == 0 || uid == uint64(os.Geteuid()) }

// untrustedOwner returns the first untrusted UID of the process. It checks all four UIDs, since the
// user who starts a set-user-ID program chooses its arguments.
func untrustedOwner(process procfs.Proc) (uid uint64, found bool, err error) {
	status, err := process.NewStatus()
	if i := slices.IndexFunc(status.UIDs[:], func(uid uint64) bool { return !isTrusted(uid) }); i >= 0 {
		return status.UIDs[i], true, err
	}
	return 0, false, err
}

// ErrUntrustedPeer is wrapped by the error for a connection that [CheckPeer] refuses.
var ErrUntrustedPeer = errors.New("the server is not a process of root or of this user on this machine")

// CheckPeer returns nil if a process of root or of our own user has accepted the connection. It
// checks the connection, not the listener, so that no other process can take the port in between.
func CheckPeer(ctx context.Context, connection net.Conn) error {
	// /proc/net/tcp is not read atomically, so one pass can miss a socket.
	for misses := 0; misses < 3; {
		sockets, err := tcpSockets()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(sockets, func(s tcpSocket) bool {
			return s.local == connection.RemoteAddr().String() && s.remote == connection.LocalAddr().String()
		})
		switch {
		case i < 0:
			misses++
		case sockets[i].inode == 0: // Until it is accepted it has no owner, and shows UID 0.
		case isTrusted(sockets[i].uid):
			return nil
		default:
			return fmt.Errorf("%w: it belongs to uid %d", ErrUntrustedPeer, sockets[i].uid)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(acceptPoll):
		}
	}
	return ErrUntrustedPeer
}
