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

	"container_exporter/inventory"
)

// Socket is where one runtime listens.
type Socket struct {
	Runtime inventory.Runtime
	// Address is the path at which it was found, or the address that the user gave.
	Address string
	// Rootfs is where the host's root is mounted, if it is.
	Rootfs    string
	AllowsTCP bool
}

// Dial connects to the socket. It tries every path that leads there: once a runtime
// has replaced its socket, a bind mount of the old one stays dead.
func (s Socket) Dial(ctx context.Context) (net.Conn, error) {
	network, target, err := s.parse()
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	if network == "tcp" {
		return dialer.DialContext(ctx, network, target)
	}
	var denied, failed error
	for _, path := range accessPaths(target, s.Rootfs) {
		conn, err := dialer.DialContext(ctx, network, path)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrPermission) && denied == nil:
			denied = fmt.Errorf("%s may not open %s: %w; run the exporter as root, or give its user a group that may write to the socket",
				currentUser(), path, fs.ErrPermission)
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
	return nil, fmt.Errorf("%s: %w; start %s, mount its socket, or name the right one with --%[3]s.address",
		target, fs.ErrNotExist, s.Runtime)
}

// Check refuses an address that could never be dialled.
func (s Socket) Check() error {
	_, _, err := s.parse()
	return err
}

// parse splits the address into what [net.Dial] takes.
func (s Socket) parse() (network, target string, err error) {
	if path, ok := strings.CutPrefix(s.Address, "unix:"); ok {
		if path = strings.TrimPrefix(path, "//"); path != "" {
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
	roots, onHost := []string{"/"}, path
	if rootfs = filepath.Join("/", rootfs); rootfs != "/" {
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
