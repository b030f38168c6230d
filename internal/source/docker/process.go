package docker

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// reportTimeout is how long Docker has to report an exit. It never does if it missed containerd's
// event, as while containerd restarts.
const reportTimeout = 30 * time.Second

// presence is what /proc shows of the process that Docker names.
type presence int

const (
	// unrelated is a process outside the container's cgroup.
	unrelated presence = iota
	inContainer
	absent
)

func (s *connection) presenceOf(pid int, id string) presence {
	reader := host.NewProcReader(s.Paths.Procfs)
	for _, cgroup := range cgroupNames(id) {
		if _, ok := reader.CgroupBelow(pid, cgroup); ok {
			return inContainer
		}
	}
	if _, err := os.Stat(path.Join(s.Paths.Procfs, strconv.Itoa(pid))); errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	return unrelated
}

// seenProcess is a main process that was found in its container's cgroup. The absence of any other
// shows nothing: Docker may be in another PID namespace, or on another machine.
type seenProcess struct {
	pid int
	// absentSince is when it was first found gone.
	absentSince time.Time
}

// checkProcess ends a run that an inspect has just shown as running, if its process is long gone.
// It returns false while Docker may still report the exit.
func (e *entry) checkProcess(found presence, now time.Time) (settled bool) {
	switch {
	case e.State != node.Running:
		return true
	case found == inContainer:
		e.seen = seenProcess{pid: e.PID}
	case found == absent && e.seen.absentSince.IsZero():
		e.seen.absentSince = now.UTC()
	}
	at := e.seen.absentSince
	if e.PID == 0 || e.PID != e.seen.pid || at.IsZero() {
		return true
	}
	if now.Sub(at) < reportTimeout {
		return false
	}
	e.Exit = &node.Exit{Code: node.NoExitCode, At: at, StartedAt: e.StartedAt, OOMKilled: e.ranOutOfMemory}
	e.State, e.PID, e.Paused = node.Exited, 0, false
	return true
}
