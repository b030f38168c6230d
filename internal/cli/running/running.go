// Package running finds the exporter that is serving on this machine, and its command
// line, so that the subcommands need no flags.
//
// Any user can give a process the exporter's name, and flags can make us run a program (a
// kubeconfig's credential plugin). So only processes of root and of our own user are trusted.
package running

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"container_exporter/internal/cli/config"
	"container_exporter/relabel"
)

// ErrNone means that no exporter was found.
var ErrNone = errors.New("no exporter is running here")

// OtherUserError means that the only process with the exporter's name belongs to another user.
type OtherUserError struct {
	PID int
	UID uint64
}

func (e *OtherUserError) Error() string {
	return fmt.Sprintf("process %d has the exporter's name, but it belongs to uid %d, so its flags are not used", e.PID, e.UID)
}

func (*OtherUserError) Unwrap() error { return ErrNone }

// Exporter is a running exporter process.
type Exporter struct {
	Config *config.Config
	// Confirmed is false if we cannot read its /proc/PID/exe, as for root's processes when we are not
	// root. Its address is then trusted only after [CheckPeer] passes.
	Confirmed bool
	process   procfs.Proc
}

// Find returns the exporter in this network namespace. It prefers one in our mount namespace, so
// that a container with the host's PIDs finds its own. Others are accepted too, because a hardened
// systemd unit has its own mount namespace.
func Find(modes *relabel.Registry) (*Exporter, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	us := identify(self)
	none := ErrNone
	var sameMounts, otherMounts []*Exporter
	for _, process := range processes {
		if process.PID == self.PID {
			continue
		}
		switch exporter, err := examine(process, us, modes); {
		case err != nil:
			none = err
		case exporter == nil:
		case sharesWithUs(process, "ns/mnt"):
			sameMounts = append(sameMounts, exporter)
		default:
			otherMounts = append(otherMounts, exporter)
		}
	}
	switch {
	case len(sameMounts) > 0:
		return only(sameMounts)
	case len(otherMounts) > 0:
		return only(otherMounts)
	}
	return nil, none
}

func only(exporters []*Exporter) (*Exporter, error) {
	if len(exporters) == 1 {
		return exporters[0], nil
	}
	var pids []string
	for _, exporter := range exporters {
		pids = append(pids, strconv.Itoa(exporter.PID()))
	}
	return nil, fmt.Errorf("several exporters are running here (processes %s)", strings.Join(pids, ", "))
}

// identity identifies the program that a process runs.
type identity struct {
	// executable is the base name of /proc/PID/exe, or empty if that cannot be read.
	executable string
	// name is /proc/PID/comm, which whoever starts the process controls.
	name string
}

// identify reads only what cannot hang on a stuck process or a dead mount.
func identify(process procfs.Proc) identity {
	path, _ := process.Executable()
	_, executable := filepath.Split(strings.TrimSuffix(path, " (deleted)"))
	name, _ := process.Comm()
	return identity{executable: executable, name: name}
}

// matches compares executables if it can. Names can be spoofed: through a link, any user can start
// sudo under the exporter's name, and all its UIDs are then root's.
func (us identity) matches(them identity) bool {
	if them.executable == "" {
		return them.name == us.name
	}
	return them.executable == us.executable || them.executable == config.Program
}

// examine returns nil for a process that is another program, does not serve, or serves on
// another network. Its only error is an [OtherUserError].
func examine(process procfs.Proc, us identity, modes *relabel.Registry) (*Exporter, error) {
	them := identify(process)
	// Unlike ns/net, net/dev identifies the namespace without any privilege.
	if !us.matches(them) || !sharesWithUs(process, "net/dev") {
		return nil, nil
	}
	uid, isUntrusted, err := untrustedOwner(process)
	if isUntrusted {
		return nil, &OtherUserError{PID: process.PID, UID: uid}
	}
	args, _ := process.CmdLine()
	// Check again, as the PID may have been reused meanwhile.
	if _, isUntrusted, errAgain := untrustedOwner(process); err != nil || errAgain != nil || isUntrusted || len(args) == 0 {
		return nil, nil
	}
	settings, err := config.Parse(args[1:], modes, io.Discard)
	if err != nil || settings.Command != config.Serve {
		return nil, nil
	}
	return &Exporter{Config: settings, Confirmed: them.executable != "", process: process}, nil
}

func sharesWithUs(process procfs.Proc, file string) bool {
	ours, ourErr := os.Stat(filepath.Join("/proc/self", file))
	theirs, theirErr := os.Stat(procPath(process, file))
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

func procPath(process procfs.Proc, elements ...string) string {
	return filepath.Join("/proc", strconv.Itoa(process.PID), filepath.Join(elements...))
}

// PID is the exporter's process id.
func (e *Exporter) PID() int { return e.process.PID }

// SharesRoot reports whether the exporter has the same root directory as this process.
func (e *Exporter) SharesRoot() bool { return sharesWithUs(e.process, "root") }

// Resolve returns our path to a file that the exporter's command line names.
func (e *Exporter) Resolve(path string) string {
	if path == "" {
		return ""
	}
	if directory, err := e.process.Cwd(); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(directory, path)
	}
	theirs := procPath(e.process, "root", path)
	if _, err := os.Stat(theirs); err == nil {
		return theirs
	}
	return path
}
