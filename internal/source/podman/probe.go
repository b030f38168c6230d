package podman

import (
	"context"
	"errors"
	"maps"
	"path"
	"strings"
	"time"

	"container_exporter/internal/node"
)

const (
	// startTimeout is how long a new cgroup is searched for its process.
	startTimeout = 30 * time.Second
	// exitTimeout is how long conmon's exit file is waited for, once the process is gone.
	exitTimeout = time.Second
	// removalTimeout is how long after an exit the removal of a container with --rm is looked for.
	removalTimeout = 15 * time.Second
	// unitMemory is how long the count of a Quadlet's runs outlives its last container.
	unitMemory = 24 * time.Hour
)

// run is a main process that has not been seen to end. Only the probe of its container changes it.
type run struct {
	process
	monitor conmonArgs
	watches []func()
	// since is when the process was found, and missingSince when it was first found gone.
	since, missingSince time.Time
}

// stopWatching must be called without the session's lock, which the watcher's callbacks take.
func (r *run) stopWatching() {
	if r != nil {
		for _, stop := range r.watches {
			stop()
		}
	}
}

// probe brings an entry up to date from the kernel and the files. It returns false while a start,
// an exit or a removal is under way.
func (s *connection) probe(_ context.Context, id string) bool {
	s.Lock()
	e := s.entries[id]
	if e == nil {
		s.Unlock()
		return true
	}
	r, cgroup, isNew := e.run, e.cgroup, time.Since(e.cgroupAt) < startTimeout
	s.Unlock()

	if r != nil {
		switch exit, oomAt := s.files.readExit(&r.monitor); {
		case exit != nil:
			s.endRun(e, exit, oomAt)
		case s.isAlive(r.process):
			s.readRunning(e, r)
			return true
		case r.missingSince.IsZero():
			r.missingSince = time.Now().UTC()
			return false
		case time.Since(r.missingSince) < exitTimeout && s.isSameCgroup(e, r):
			return false
		default:
			s.endRun(e, &node.Exit{Code: node.NoExitCode, At: r.missingSince}, time.Time{})
		}
	}
	if cgroup != "" {
		if main, monitor, ok := s.findProcess(id, cgroup); ok {
			s.beginRun(e, &run{process: main, monitor: monitor}, cgroup)
			return true
		}
	}
	return s.readStopped(e) && (cgroup == "" || !isNew)
}

// isSameCgroup is false once a later run has begun, whose exit file would be taken for this one's.
func (s *connection) isSameCgroup(e *entry, r *run) bool {
	s.Lock()
	defer s.Unlock()
	return !e.cgroupAt.After(r.since)
}

func (s *connection) beginRun(e *entry, r *run, cgroup string) {
	for dir, name := range map[string]string{r.monitor.exitDir: e.ID, r.monitor.runDir: healthFile} {
		if file, err := s.User.UID.OpenPath(s.Paths.Rootfs, dir); err == nil {
			r.watches = append(r.watches, s.Watcher.WatchFile(file, name, func() { s.probes.Mark(e.ID) }))
		}
	}
	settings, specErr := s.files.readSpec(r.monitor.bundle, s.Env)
	stored, storeErr := s.files.readRecord(e.ID, r.monitor.stores())
	startedAt, hasSocket := s.files.startedAt(&r.monitor), s.hasSocket()

	s.Lock()
	defer s.Unlock()
	if err := errors.Join(specErr, storeErr); err != nil && e.stores == nil && !errors.Is(storeErr, errNotStored) {
		s.ReportRecord(e.ID, err)
	}
	if e.Exit != nil && !e.Exit.NotStarted {
		e.Restarts++
	}
	r.since = time.Now()
	e.run, e.stores, e.gone = r, r.monitor.stores(), false
	e.State, e.PID, e.StartedAt, e.Cgroups = node.Running, r.pid, startedAt, []string{cgroup}
	if e.setSpec(&settings); storeErr == nil {
		e.setRecord(stored)
	} else if e.Name == "" {
		e.Name = r.monitor.name
	}
	e.Logs = logsAt(strings.TrimPrefix(r.monitor.log, "k8s-file:"))
	s.countInUnit(e, cgroup)
	e.SetHealth(node.NoCheck, 0, 0)
	if e.unasked = hasSocket; hasSocket {
		s.Containers.Mark(e.Key())
	}
	s.publish(e)
	s.probes.Mark(e.ID) // It may have ended before the watch began.
}

func (e *entry) setRecord(r record) {
	e.Name, e.Layer, e.ImageChanged = r.name, r.layer, r.imageChanged && e.State == node.Running
	if !e.inspected {
		e.Image, e.CreatedAt = r.image, r.createdAt
	}
}

// countInUnit counts the earlier runs of a Quadlet as restarts. Its cgroup is UNIT/libpod-payload-ID.
func (s *connection) countInUnit(e *entry, cgroup string) {
	name := path.Base(path.Dir(cgroup))
	if path.Ext(name) != ".service" || e.Unit != "" {
		return
	}
	maps.DeleteFunc(s.units, func(_ string, u *unit) bool { return time.Since(u.lastAt) > unitMemory })
	key := name + "/" + e.Name
	if s.units[key] == nil && len(s.units) < node.MaxEnded {
		s.units[key] = &unit{}
	}
	if u := s.units[key]; u != nil {
		e.Unit, e.Restarts = name, max(e.Restarts, u.runs)
		u.runs, u.lastAt = u.runs+1, time.Now()
	}
}

func (s *connection) readRunning(e *entry, r *run) {
	stored, err := s.files.readRecord(e.ID, r.monitor.stores())
	health, paused := s.files.readHealth(r.monitor.runDir), s.Watcher.Cgroups.IsFrozen(r.cgroup)
	s.Lock()
	defer s.Unlock()
	if err == nil {
		e.setRecord(stored)
	}
	if u := s.units[e.Unit+"/"+e.Name]; u != nil {
		u.lastAt = time.Now()
	}
	e.Paused = paused
	health.apply(&e.Container)
	s.publish(e)
}

func (s *connection) endRun(e *entry, exit *node.Exit, oomAt time.Time) {
	e.run.stopWatching()
	hasSocket := s.hasSocket()
	s.Lock()
	defer s.Unlock()
	if !e.StartedAt.After(exit.At) {
		exit.StartedAt = e.StartedAt
	}
	if oomAt.After(e.StartedAt) {
		e.OOMAt = oomAt
	}
	e.run, e.Exit, e.exitChecked = nil, exit, !hasSocket
	e.State, e.PID, e.Paused, e.ImageChanged = node.Exited, 0, false, false
	if hasSocket {
		s.Containers.Mark(e.Key())
	}
	s.publish(e)
}

// readStopped looks for a container that has no process in its store. It returns false while
// the container may be about to be removed.
func (s *connection) readStopped(e *entry) bool {
	s.Lock()
	stores := e.stores
	s.Unlock()
	stored, err := s.files.readRecord(e.ID, stores)
	var specAt time.Time
	hasSocket := s.hasSocket()
	if hasSocket { // Only the socket can say how a missed run ended.
		specAt = s.files.specWrittenAt(e.ID, stores)
	}

	s.Lock()
	defer s.Unlock()
	isSinceExit := func(t time.Time) bool { return !t.IsZero() && (e.Exit == nil || t.After(e.Exit.At)) }
	// The spec tells of a run that had no cgroup, or whose cgroup came and went unseen.
	missedRun := e.cgroup == "" && (isSinceExit(e.cgroupAt) || isSinceExit(specAt) && !specAt.Equal(e.specAt))
	switch {
	case s.entries[e.ID] != e:
	case missedRun && hasSocket:
		e.cgroupAt, e.specAt, e.exitChecked = time.Time{}, specAt, false
		s.Containers.Mark(e.Key())
	case err == nil:
		e.setRecord(stored)
		s.publish(e)
		return e.Exit == nil || time.Since(e.Exit.At) > removalTimeout
	case !errors.Is(err, errNotStored) || e.cgroup != "":
	case hasSocket && (stores == nil || !e.exitChecked && e.Exit != nil || e.unasked):
		e.gone = stores != nil // The socket has the last word.
	default:
		s.drop(e)
	}
	return true
}
