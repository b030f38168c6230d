package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// Socket is where one runtime listens.
type Socket struct {
	Runtime node.Runtime
	// Address is the path at which it was found, or the address that the user gave.
	Address string
	// Rootfs is where the host's root is mounted, if it is.
	Rootfs    string
	AllowsTCP bool
	// Owner is set for a socket that was found in a user's own folder.
	Owner host.UID
}

// Dial connects to the socket. It tries every path that leads there: once a runtime
// has replaced its socket, a bind mount of the old one stays dead.
func (s Socket) Dial(ctx context.Context) (net.Conn, error) {
	network, target, err := s.parse()
	if err != nil {
		return nil, err
	}
	if network == "tcp" {
		return new(net.Dialer).DialContext(ctx, network, target)
	}
	var denied, failed error
	for _, path := range accessPaths(target, s.Rootfs) {
		conn, err := s.dialPath(ctx, path)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrPermission) && denied == nil:
			denied = fmt.Errorf("%s may not open %s: %w; %s", currentUser(), path, fs.ErrPermission, permissionRemedy(path, host.ConfiningSELinuxType("/")))
		case !errors.Is(err, fs.ErrNotExist) && failed == nil:
			failed = fmt.Errorf("%w; check that %s is running", err, s.Runtime)
		}
	}
	switch {
	case denied != nil:
		return nil, denied
	case failed != nil:
		return nil, failed
	}
	if s.Owner != 0 {
		return nil, fmt.Errorf("%s: %w; its user has stopped it, or logged out", target, fs.ErrNotExist)
	}
	return nil, fmt.Errorf("%s: %w; start %s, mount its socket, or name the right one with --%[3]s.address",
		target, fs.ErrNotExist, s.Runtime)
}

// dialPath does not let a user's link lead us to another's socket.
func (s Socket) dialPath(ctx context.Context, path string) (net.Conn, error) {
	if s.Owner == 0 {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	file, err := s.Owner.OpenPath(splitAtUser(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", host.PathOf(file))
	if err != nil {
		return nil, &fs.PathError{Op: "connect", Path: path, Err: errors.Unwrap(err)}
	}
	return conn, nil
}

// UserSocketRemedy names the opt-in that users' sockets need.
const UserSocketRemedy = "grant the exporter CAP_DAC_OVERRIDE: under systemd with the drop-in user-sockets.conf, under Compose with compose.user-sockets.yml"

// permissionRemedy takes the SELinux type that confines us, if one does.
func permissionRemedy(path, selinuxType string) string {
	if selinuxType != "" {
		return "SELinux confines the exporter as " + selinuxType + "; " + host.SELinuxRemedy
	}
	if os.Geteuid() != 0 {
		return "run the exporter as root, or give its user a group that may write to the socket"
	}
	if info, err := os.Stat(path); err == nil && host.OwnerOf(info) == 0 {
		return "a security module such as SELinux or AppArmor denies it; look at the audit log"
	}
	return "it is another user's, so " + UserSocketRemedy
}

// Check refuses an address that could never be dialled.
func (s Socket) Check() error {
	_, _, err := s.parse()
	return err
}

// parse splits the address into what [net.Dial] takes.
func (s Socket) parse() (network, target string, err error) {
	if path, ok := strings.CutPrefix(s.Address, "unix:"); ok {
		path = strings.TrimPrefix(path, "//")
		if path != "" {
			return "unix", filepath.Clean(path), nil
		}
	} else if filepath.IsAbs(s.Address) || s.Address != "" && !strings.Contains(s.Address, ":") {
		return "unix", filepath.Clean(s.Address), nil
	}
	forms := "a socket's path or unix://PATH"
	if s.AllowsTCP {
		if u, err := url.Parse(s.Address); err == nil && u.Scheme == "tcp" && u.Port() != "" {
			return "tcp", u.Host, nil
		}
		forms = "a socket's path, unix://PATH or tcp://HOST:PORT"
	}
	return "", "", fmt.Errorf("cannot use %q as --%s.address: give %s", s.Address, s.Runtime, forms)
}

// accessPaths lists the paths by which this process may reach a path of the host,
// that path first. An image built from scratch has no link from /var/run to /run,
// and the host's own link leads out of its mount.
func accessPaths(path, rootfs string) []string {
	if !filepath.IsAbs(path) {
		return []string{path}
	}
	roots := []string{"/"}
	onHost := path
	rootfs = filepath.Join("/", rootfs)
	if rootfs != "/" {
		roots = append(roots, rootfs)
		if below, ok := strings.CutPrefix(path, rootfs+"/"); ok {
			onHost = "/" + below
		}
	}
	spellings := []string{onHost}
	if below, ok := strings.CutPrefix(strings.TrimPrefix(onHost, "/var"), "/run/"); ok {
		spellings = []string{"/run/" + below, "/var/run/" + below}
	}
	paths := []string{path}
	for _, root := range roots {
		for _, spelling := range spellings {
			if other := filepath.Join(root, spelling); !slices.Contains(paths, other) {
				paths = append(paths, other)
			}
		}
	}
	return paths
}

func currentUser() string {
	uid := strconv.Itoa(os.Geteuid())
	if account, err := user.LookupId(uid); err == nil {
		return fmt.Sprintf("user %s (uid %s)", account.Username, uid)
	}
	return "the user with uid " + uid
}

// Locate returns the first path by which a socket of the host can be seen.
func Locate(onHost, rootfs string) (string, bool) {
	for _, path := range accessPaths(onHost, rootfs) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Type() == fs.ModeSocket {
			return path, true
		}
		if errors.Is(err, fs.ErrPermission) {
			// The runtime's directory is there, and closed to us: Dial names the remedy.
			if _, err := os.Stat(filepath.Dir(path)); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

// SameAs tells whether two addresses lead to one socket, by a link or a mount.
func (s Socket) SameAs(other Socket) bool {
	_, ours, _ := s.parse()
	_, theirs, _ := other.parse()
	if s.Runtime != other.Runtime || ours == "" {
		return false
	}
	for _, a := range accessPaths(ours, s.Rootfs) {
		for _, b := range accessPaths(theirs, other.Rootfs) {
			if a == b || sameFile(a, b) {
				return true
			}
		}
	}
	return false
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
