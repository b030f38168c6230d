// Package running finds the exporter that is serving on this machine, and its command
// line, so that the subcommands need no flags.
package running

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"container_exporter/internal/config"
	"container_exporter/relabel"
)

// ErrNone tells that no exporter was found.
var ErrNone = errors.New("no exporter is running here")

// Exporter is a process that serves.
type Exporter struct {
	Config  *config.Config
	process procfs.Proc
}

// Find returns the exporter in this network namespace. One that also shares our mounts
// goes before any other: in a container with the host's PIDs, that is the container's
// own. A hardened systemd unit has mounts of its own, so others are taken too.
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
	var near, far []*Exporter
	for _, process := range processes {
		if process.PID == self.PID || !us.isKin(identify(process)) {
			continue
		}
		switch exporter := examine(process, modes); {
		case exporter == nil:
		case sharesWithUs(process, "ns/mnt"):
			near = append(near, exporter)
		default:
			far = append(far, exporter)
		}
	}
	if len(near) > 0 {
		return only(near)
	}
	return only(far)
}

func only(exporters []*Exporter) (*Exporter, error) {
	switch len(exporters) {
	case 0:
		return nil, ErrNone
	case 1:
		return exporters[0], nil
	}
	var pids []string
	for _, exporter := range exporters {
		pids = append(pids, strconv.Itoa(exporter.PID()))
	}
	return nil, fmt.Errorf("several exporters are running here (processes %s)", strings.Join(pids, ", "))
}

// identity is which program a process runs, as far as we may see.
type identity struct{ executable, name string }

// identify reads only what cannot hang on a stuck process or a dead mount.
func identify(process procfs.Proc) identity {
	executable, _ := process.Executable()
	name, _ := process.Comm()
	return identity{strings.TrimSuffix(executable, " (deleted)"), name}
}

// isKin tells whether two processes run the same program. The name is enough, since
// another user's executable is hidden from us.
func (us identity) isKin(them identity) bool {
	return them.name == us.name || them.executable != "" && them.executable == us.executable
}

// examine returns nil for a process that does not serve, or does so on another network.
func examine(process procfs.Proc, modes *relabel.Registry) *Exporter {
	args, err := process.CmdLine()
	if err != nil || len(args) == 0 {
		return nil
	}
	settings, err := config.Parse(args[1:], modes, io.Discard)
	// Unlike ns/net, net/dev tells namespaces apart without any privilege.
	if err != nil || settings.Command != config.Serve || !sharesWithUs(process, "net/dev") {
		return nil
	}
	return &Exporter{Config: settings, process: process}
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

// User is the id of the user that the exporter runs as, or -1 if it has ended.
func (e *Exporter) User() int {
	var stat syscall.Stat_t
	if syscall.Stat(procPath(e.process), &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

// SharesRoot tells whether the exporter has our root directory, as it has unless one
// of us is in a container and the other is not.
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
