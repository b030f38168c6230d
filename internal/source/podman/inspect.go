package podman

import (
	"path"
	"slices"
	"time"

	"container_exporter/internal/monotonic"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// These types have the fields that we use of libpod's inspect.
// See https://docs.podman.io/en/latest/_static/api.html.
type (
	details struct {
		Name, ImageName, Pod, StaticDir string
		OCIConfigPath, ConmonPidFile    string
		Created                         time.Time
		RestartCount                    int
		State                           *state
		Config                          struct {
			Labels         map[string]string
			Tty, OpenStdin bool
			stopConfig
		}
		GraphDriver struct{ Data struct{ UpperDir string } }
		HostConfig  struct {
			AutoRemove    bool
			RestartPolicy struct{ Name string }
			LogConfig     struct{ Path string }
		}
		Mounts []struct {
			Name, Source, Destination string
			RW                        bool
		}
	}
	state struct {
		Status, Error            string
		Pid, ExitCode            int
		OOMKilled, StoppedByUser bool
		StartedAt, FinishedAt    time.Time
		Health                   *health
	}
)

// stateOf translates the status of a container.
func stateOf(status string) node.State {
	switch status {
	case "running", "paused", "stopping":
		return node.Running
	case "stopped", "exited", "removing":
		return node.Exited
	case "created", "initialized", "configured":
		return node.Created
	}
	return node.Unknown
}

func (s *state) isRunning() bool { return stateOf(s.Status) == node.Running }

func (s *state) hasExit() bool { return stateOf(s.Status) == node.Exited && !s.FinishedAt.IsZero() }

func (s *state) neverStarted() bool { return !s.isRunning() && s.Error != "" && s.StartedAt.IsZero() }

// toldRun is a run, and what an inspect knows it by.
type toldRun struct {
	run *follow.Run
	// pid is the socket's word, which is never published.
	pid int
	// finishedAt is zero unless it had ended.
	startedAt, finishedAt time.Time
}

func (t *toldRun) matches(s *state) bool {
	switch {
	case t.run == nil || !t.startedAt.Equal(s.StartedAt):
		return false
	case s.isRunning(): // A restore from a checkpoint is a new process with the old time.
		return t.pid == s.Pid
	}
	return t.finishedAt.IsZero() || t.finishedAt.Equal(s.FinishedAt)
}

// stores is as [conmonArgs.stores]. Conmon's pid file is in RUN, unless the container was given another.
func (c *details) stores() []string {
	stores := []string{storeOf(c.StaticDir)}
	for _, file := range []string{c.OCIConfigPath, c.ConmonPidFile} {
		store := storeOf(path.Dir(file))
		if path.Base(store) == path.Base(stores[0]) && !slices.Contains(stores, store) {
			stores = append(stores, store)
		}
	}
	return stores
}

// describe takes all of an inspect but its state.
func (e *entry) describe(c *details, podName string) {
	if e.awaitsLabels || !e.isInspected {
		e.Labels = follow.WithRestartCount(c.Config.Labels, c.RestartCount)
		if podName != "" {
			e.Labels = follow.WithLabel(e.Labels, node.LabelPodmanPod, podName)
		}
	}
	e.isInspected = true
	e.stopConfig = c.Config.stopConfig
	e.hasTerminal = c.Config.Tty && c.Config.OpenStdin
	e.RemovesItself = c.HostConfig.AutoRemove
	e.HasRestartPolicy = !slices.Contains([]string{"", "no", "never"}, c.HostConfig.RestartPolicy.Name)
	e.Name = c.Name
	e.Image = c.ImageName
	e.CreatedAt = c.Created.UTC()
	e.VolumeNames = []string{}
	for _, m := range c.Mounts {
		if m.Name != "" {
			e.VolumeNames = append(e.VolumeNames, m.Name)
		}
	}
	if e.stores == nil && path.IsAbs(c.StaticDir) { // We never saw it run.
		e.stores = c.stores()
		e.Layer = c.GraphDriver.Data.UpperDir
		e.Logs = logsAt(c.HostConfig.LogConfig.Path)
		for _, m := range c.Mounts {
			if m.RW {
				e.Volumes = append(e.Volumes, node.Volume{Source: m.Source, Destination: m.Destination, Name: m.Name})
			}
		}
	}
}

// setState takes an inspect's state, and tells whether that is of the last run. filePID is what the
// container's pid file had at the time, or 0.
func (e *entry) setState(c *details, filePID int) (isOfLastRun bool) {
	s := c.State
	if s.neverStarted() {
		return e.setFailedStart(s.Error)
	}
	if !s.isRunning() && !s.hasExit() {
		return e.setStateWithoutRun(stateOf(s.Status))
	}
	r := e.runOf(s, filePID)
	if r == nil {
		return false
	}
	e.told = toldRun{run: r, pid: s.Pid, startedAt: s.StartedAt}
	if s.hasExit() {
		e.told.finishedAt = s.FinishedAt
	}
	if r != e.LastRun() {
		return false
	}
	if r.Exit == nil && (s.isRunning() || e.watched() == nil) {
		r.StartedAt = s.StartedAt.UTC()
	}
	switch {
	case e.watched() != nil: // The kernel knows its state better.
	case r.Exit == nil && s.isRunning():
		e.Paused = s.Status == "paused"
		s.Health.apply(&e.Record)
	case r.Exit == nil:
		e.endUnwatched(node.Exit{At: notAfterNow(s.FinishedAt), StartedAt: r.StartedAt})
		r.AmendExit(c.explain)
		if e.unchecked == nil && c.needsLog() {
			e.unchecked = r
		}
	case r == e.unchecked && s.hasExit():
		r.AmendExit(c.explain)
	}
	return true
}

// runOf returns the run that an inspect describes, which it begins if need be. It returns nil for one
// that is left to the probe.
//
// Podman holds a container's lock throughout a start. So an inspect that was asked for after a
// process was found is of that run or of a later one, and a later one has rewritten the pid file.
func (e *entry) runOf(s *state, filePID int) *follow.Run {
	if e.told.matches(s) {
		return e.told.run
	}
	f := e.found
	isFoundUntold := f != nil && f.run == e.LastRun() && f.run != e.told.run
	switch {
	case isFoundUntold && f.hasPID(s.Pid) && f.hasPID(filePID):
		return f.run
	case e.watched() != nil, s.isRunning() && e.cgroup != "":
		return nil
	}
	return e.beginRun()
}

// setFailedStart takes the error of a container that has never run. All its tries are one run, as Podman dates none.
func (e *entry) setFailedStart(message string) (isOfLastRun bool) {
	if e.watched() != nil {
		return false
	}
	if e.LastRun() == nil {
		e.BeginRun()
	}
	if e.LiveRun() != nil {
		e.endUnwatched(node.Exit{At: e.CreatedAt})
	}
	r := e.LastRun()
	r.Exit = &node.Exit{Code: node.NoExitCode, At: r.Exit.At, NotStarted: true, Message: message}
	e.unchecked = nil
	return true
}

// setStateWithoutRun takes a state that tells of no run. A container passes through Created at each restart.
func (e *entry) setStateWithoutRun(state node.State) (isOfLastRun bool) {
	if e.isInKernel() {
		return false
	}
	e.stateWithoutRun = state
	if r := e.LiveRun(); r != nil {
		e.endUnwatched(node.Exit{Code: node.NoExitCode, At: time.Now().UTC(), StartedAt: r.StartedAt})
	}
	return e.LastRun() == nil
}

// endUnwatched ends the last run by the socket's word, which may come long afterwards.
func (e *entry) endUnwatched(exit node.Exit) {
	var clock monotonic.Clock
	e.endRun(exit, clock.Past(exit.At))
}
