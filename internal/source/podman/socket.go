package podman

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// These types have the fields that we use of libpod's API.
// See https://docs.podman.io/en/latest/_static/api.html.
type (
	summary struct {
		ID, State string
		Created   time.Time
		ExitedAt  int64 // In seconds.
	}
	details struct {
		Name, ImageName, Pod, StaticDir string
		Created                         time.Time
		RestartCount                    int
		State                           *state
		Config                          struct{ Labels map[string]string }
		GraphDriver                     struct{ Data struct{ UpperDir string } }
		HostConfig                      struct{ LogConfig struct{ Path string } }
		Mounts                          []struct {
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

// hasSocket also records why there is none.
func (s *connection) hasSocket() bool {
	_, err := s.socket.Stat()
	if err != nil {
		unit := "systemctl enable --now podman.socket"
		if s.User.UID != 0 {
			unit = "systemctl --user enable --now podman.socket, as " + s.User.Name
		}
		s.Lock()
		defer s.Unlock()
		s.listedStores = ""
		s.SetLimitation(noSocketError(unit))
	}
	return err == nil
}

// noSocketError is the command that turns the socket on.
type noSocketError string

func (e noSocketError) Error() string {
	return "the socket is off, so there are no labels, pod names, manual stops or containers that ended earlier; to turn it on, run " + string(e)
}

func (noSocketError) Unwrap() error { return fs.ErrNotExist }

// isNoSuchContainer also takes the status 500 that Podman gives if a container is removed during the request.
func isNoSuchContainer(err error) bool {
	return follow.HasStatus(err, http.StatusNotFound) ||
		follow.HasStatus(err, http.StatusInternalServerError) && strings.Contains(err.Error(), "no such container")
}

// isAnswer is false if asking again may tell more.
func isAnswer(err error) bool {
	return err == nil || errors.Is(err, follow.ErrRecord) || isNoSuchContainer(err)
}

// noteAnswer records whether the socket answered.
func (s *connection) noteAnswer(err error) {
	switch {
	case !isAnswer(err) && !errors.Is(err, context.Canceled):
		s.listedStores = "" // Only a listing finds a stopped container again.
		s.SetLimitation(fmt.Errorf("the socket cannot be asked for labels, pod names and manual stops: %w", err))
	case len(s.entries) < follow.MaxUserContainers:
		s.SetLimitation(nil)
	}
}

// list returns the containers that are to be followed.
func (s *connection) list(ctx context.Context) ([]summary, error) {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	selection := follow.NewSelection[summary](s.Session)
	err := follow.List(ctx, s.api, "/containers/json", url.Values{"all": {"true"}}, func(c summary) {
		if stateOf(c.State) == node.Running {
			selection.AddActive(c)
		} else {
			key := node.Key{Runtime: node.Podman, ID: c.ID}
			selection.AddStopped(key, follow.Later(c.Created, time.Unix(c.ExitedAt, 0)), c)
		}
	})
	if err != nil {
		return nil, err
	}
	return selection.Finish(), nil
}

// listSocket returns the containers that differ from the socket's listing.
func (s *connection) listSocket(ctx context.Context, stores storesState) (changed []node.Key) {
	all, err := s.list(ctx)
	s.Lock()
	defer s.Unlock()
	if s.noteAnswer(err); err != nil {
		return nil
	}
	s.listedStores = stores
	states := map[string]node.State{}
	for _, c := range all {
		if _, id, _ := node.ParseCgroup(c.ID); id == c.ID && id != "" && s.entry(id) != nil {
			states[id] = stateOf(c.State)
		}
	}
	for id, e := range s.entries {
		if state, ok := states[id]; e.run == nil && e.cgroup == "" && (!ok || !e.inspected || state != e.State) {
			e.stale, changed = true, append(changed, e.Key())
		}
	}
	return changed
}

// ReadContainer asks the socket about a container. It returns false if its exit is not yet logged.
func (s *connection) ReadContainer(ctx context.Context, key node.Key) bool {
	s.Lock()
	e := s.entries[key.ID]
	if e == nil {
		s.Unlock()
		return true
	}
	e.stale = false
	r, exit, exitChecked := e.run, e.Exit, e.exitChecked
	s.Unlock()

	c, err := follow.Get[details](ctx, s.api, follow.CallTimeout, "/containers/"+e.ID+"/json", nil)
	isGone := isNoSuchContainer(err)
	podName, podErr := s.podName(ctx, c.Pod)
	if !isAnswer(podErr) { // A run's labels are taken once, so they must be whole.
		c, err = details{}, podErr
	}
	var logged *loggedExit
	if (c.State != nil || isGone) && !exitChecked && (exit != nil || isGone) {
		logged = s.readEvents(ctx, e.ID, exit)
	}

	s.Lock()
	defer s.Unlock()
	if s.entries[key.ID] != e || e.run != r || e.Exit != exit { // The probe that changed it has marked it again.
		return true
	}
	if s.noteAnswer(err); errors.Is(err, follow.ErrRecord) && !e.inspected {
		s.ReportRecord(e.ID, err)
	}
	if c.State != nil {
		e.describe(&c, podName)
	}
	if logged != nil {
		e.applyLogged(logged, c.State != nil)
	}
	e.unasked = false
	s.publish(e)
	const logDelay = 3 * time.Second
	if exit != nil && !exitChecked && logged == nil && (err == nil || isGone) && time.Since(exit.At) < logDelay {
		return false
	}
	if e.exitChecked = true; e.run == nil && e.cgroup == "" && (isGone || e.gone || e.Name == "") {
		s.drop(e)
	}
	return true
}

func (s *connection) podName(ctx context.Context, id string) (string, error) {
	s.Lock()
	name, known := s.podNames[id]
	s.Unlock()
	if known || id == "" {
		return name, nil
	}
	pod, err := follow.Get[struct{ Name string }](ctx, s.api, follow.CallTimeout, "/pods/"+path.Base(id)+"/json", nil)
	s.Lock()
	defer s.Unlock()
	if len(s.podNames) > len(s.entries) {
		clear(s.podNames)
	}
	if err == nil {
		s.podNames[id] = pod.Name
	}
	return pod.Name, err
}

// describe takes an inspect. Of a container whose process was found, the kernel knows the state better.
func (e *entry) describe(c *details, podName string) {
	isThisRun := e.run == nil && e.cgroup == "" || e.run != nil && e.run.pid == c.State.Pid
	if isThisRun {
		e.Restarts = max(e.Restarts, c.RestartCount)
	}
	if e.unasked || !e.inspected {
		e.Labels = follow.WithRestartCount(c.Config.Labels, c.RestartCount)
		if podName != "" {
			e.Labels = follow.WithLabel(e.Labels, node.LabelPodmanPod, podName)
		}
	}
	e.inspected, e.Name, e.Image, e.CreatedAt = true, c.Name, c.ImageName, c.Created.UTC()
	if e.stores == nil && path.IsAbs(c.StaticDir) { // We never saw it run.
		e.stores = []string{path.Dir(path.Dir(c.StaticDir))}
		e.Layer, e.Logs = c.GraphDriver.Data.UpperDir, logsAt(c.HostConfig.LogConfig.Path)
		for _, m := range c.Mounts {
			if m.RW {
				e.Volumes = append(e.Volumes, node.Volume{Source: m.Source, Destination: m.Destination, Name: m.Name})
			}
		}
	}
	switch {
	case !isThisRun:
	case e.run == nil:
		e.setState(c.State)
	case c.State.Status == "running":
		e.StartedAt = c.State.StartedAt.UTC()
	}
}

// setState takes the state of a container that has no cgroup.
func (e *entry) setState(s *state) {
	state := stateOf(s.Status)
	if state == node.Running && e.Exit != nil && !s.StartedAt.After(e.Exit.At) {
		return // Podman has yet to learn of the exit.
	}
	if state != node.Created || e.Exit == nil { // It passes through that state at each restart.
		e.State, e.Paused = state, s.Status == "paused"
	}
	const sameExit = 50 * time.Millisecond
	switch {
	case state == node.Running:
		s.Health.apply(&e.Container)
	case s.Error != "" && s.StartedAt.IsZero():
		e.State = node.Exited
		e.Exit = &node.Exit{Code: node.NoExitCode, At: e.CreatedAt, NotStarted: true, Message: s.Error}
	case state != node.Exited || s.FinishedAt.IsZero():
	case e.Exit == nil || s.StartedAt.After(e.Exit.At) && s.FinishedAt.Sub(e.Exit.At) > sameExit:
		e.Exit = &node.Exit{
			Code: s.ExitCode, At: notAfterNow(s.FinishedAt), StartedAt: s.StartedAt.UTC(), OOMKilled: s.OOMKilled,
			Requested: s.StoppedByUser && !s.OOMKilled,
		}
	case !e.exitChecked:
		exit := *e.Exit
		exit.Code, exit.OOMKilled, exit.Requested = s.ExitCode, exit.OOMKilled || s.OOMKilled, s.StoppedByUser
		e.Exit = &exit
	}
}
