package docker

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// Without live-restore, a daemon that shuts down closes its socket and then stops its containers. Their events
// are those of "docker stop", but it does not mark them as stopped manually. If it is killed instead,
// the next daemon stops them while it starts, and does mark them.

// shutdownTime is how long a shutdown may take: by default 15 s, and on a node of a swarm some more.
const shutdownTime = 30 * time.Second

// unlessShuttingDown drops the error of a call that found the socket closed, for as long as a shutdown may take.
// It would end the stream of events while the containers are being stopped. That ends by itself with the daemon.
func (s *connection) unlessShuttingDown(err error) error {
	s.Lock()
	defer s.Unlock()
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	s.closedAt = cmp.Or(s.closedAt, time.Now())
	if time.Since(s.closedAt) < shutdownTime {
		return nil
	}
	return err
}

// noteDisconnect keeps what is known of the runs whose end may be missed.
func (s *connection) noteDisconnect() {
	s.Lock()
	defer s.Unlock()
	now := time.Now()
	for e := range s.Entries() {
		r := e.latestRun()
		if r == nil || r.Exit != nil || !r.disconnectedAt.IsZero() {
			continue
		}
		r.disconnectedAt = now
		if r == e.current { // Else the events have yet to come to it.
			r.causes = e.causes
		}
	}
}

// findShutdownStops looks for the daemon's own among the stops that its events told of.
func (s *connection) findShutdownStops() {
	s.Lock()
	stopped := map[string]*run{}
	for e := range s.Entries() {
		if r := e.latestRun(); r != nil && r.hasDieEvent() && r.causes.isStopping() && !r.isStopChecked {
			r.isStopChecked = true
			stopped[e.ID] = r
		}
	}
	s.Unlock()
	for id, r := range stopped {
		saved := s.readSavedState(id)
		s.Lock()
		if e := s.Lookup(keyOf(id)); e != nil && e.isShutdownStop(r, saved.markOf(r.StartedAt)) {
			r.AmendExit(func(exit *node.Exit) { e.stoppedByDaemon(exit, unmarked) })
			s.publish(e)
		}
		s.Unlock()
	}
}

// isShutdownStop weighs a stop at the end of the connection. A container with --rm may have lost its file by then,
// and the daemon may have ended before it sent the event of that removal.
func (e *entry) isShutdownStop(r *run, mark stopMark) bool {
	if mark == unknownMark {
		return e.RemovesItself && time.Since(r.diedAt) < shutdownTime
	}
	return mark == unmarked
}

// dropUnlessShutDown takes a removal. A container with --rm leaves no file to say who stopped it. But
// a daemon that still takes a new connection afterwards was not shutting down.
func (s *connection) dropUnlessShutDown(e *entry) {
	r := e.latestRun()
	if !e.RemovesItself || r == nil || !r.hasDieEvent() || !r.causes.isStopping() {
		s.Drop(e.Key())
		return
	}
	e.removedAfter = r
	s.Containers.Mark(e.Key())
}

func (s *connection) dropIfServing(ctx context.Context, e *entry) (dropped bool) {
	api := follow.NewREST(s.socket, s.Options, false)
	if _, err := ping(ctx, api); err != nil {
		return false
	}
	s.Lock()
	defer s.Unlock()
	s.Drop(e.Key())
	return true
}

// dropShutDown takes the end of the connection, which has come before any such answer.
func (s *connection) dropShutDown() {
	s.Lock()
	defer s.Unlock()
	for e := range s.Entries() {
		if e.removedAfter != nil {
			e.removedAfter.AmendExit(func(exit *node.Exit) { e.stoppedByDaemon(exit, unmarked) })
			s.publishNow(e)
			s.Drop(e.Key())
		}
	}
}

// stoppedByDaemon takes a stop by the daemon itself. It is routine if the container comes back with the daemon.
func (e *entry) stoppedByDaemon(exit *node.Exit, mark stopMark) {
	_, inPod := e.KubernetesPod()
	isReplaced := inPod || e.Labels[node.LabelSwarmTaskID] != ""
	isHeldDown := e.policy.Name == "unless-stopped" && mark == marked
	comesBack := isReplaced || e.restartsAfter(exit.Code) && !isHeldDown
	exit.Requested = true
	if !comesBack {
		exit.Cause = node.RuntimeStopped
	}
}

// wasStoppedByDaemon weighs an exit that only an inspect shows.
func (r *run) wasStoppedByDaemon(i *inspection) bool {
	past := i.past
	if r.causes.isStopping() { // We saw the stop begin, so the mark tells whose it was.
		return past.mark == unmarked
	}
	if !past.showsDaemonsStart() {
		return false
	}
	if replayed := past.replayedExit(i); replayed != nil { // A run of an earlier daemon is stopped before anybody can ask.
		return replayed.Exit.Requested && !replayed.hasStartEvent && i.startedAt.Before(replayed.Exit.At)
	}
	// With any other code it may as well have ended by itself, after a daemon was killed.
	return past.mark == unmarked && isCodeOfSignal(i.ExitCode) && !i.OOMKilled && r.endedWithDaemon(i)
}

// showsDaemonsStart is true if the replayed events go back to the start of a daemon that keeps no containers running.
func (p pastEvidence) showsDaemonsStart() bool {
	return !p.wholeLogAt.IsZero() && p.liveRestore != nil && !*p.liveRestore
}

// endedWithDaemon tells whether a run with no replayed exit ended just after the connection did, and before the present daemon began.
func (r *run) endedWithDaemon(i *inspection) bool {
	endedAt := i.finished.at
	isSoonAfter := endedAt.After(r.disconnectedAt) && endedAt.Sub(r.disconnectedAt) <= shutdownTime
	return isSoonAfter && endedAt.Before(i.past.wholeLogAt)
}

// takeMissedStop is for a run that was stopped while we were disconnected, and whose successor an inspect shows.
// Docker has by then forgotten its exit code.
func (r *run) takeMissedStop(i *inspection) {
	if r.Exit != nil || r.disconnectedAt.IsZero() {
		return
	}
	code := node.NoExitCode
	wasStopped := r.causes.isStopping() && i.finished.at.Sub(r.causes.signalledAt) <= shutdownTime
	if replayed := i.past.replayedEnd(i); replayed != nil {
		code = replayed.Exit.Code
		wasStopped = replayed.Exit.Requested && replayed.StartedAt.IsZero() // With a start event it is a later run.
	} else if i.past.showsDaemonsStart() && r.endedWithDaemon(i) {
		wasStopped = true
	}
	if wasStopped {
		r.Exit = &node.Exit{Code: code, At: i.finished.stamp, StartedAt: r.StartedAt, Requested: true}
	}
}
