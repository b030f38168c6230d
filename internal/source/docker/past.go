package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/moby/api/types/events"

	"container_exporter/internal/node"
)

// pastExit is the evidence of an exit whose events we did not get.
type pastExit struct {
	requested, restartCancelled, doubtsOOMFlag bool
	oomAt                                      time.Time
}

// replay reads the last 256 events that the daemon keeps. It does without them on an error.
func (s *connection) replay(ctx context.Context, until time.Time) {
	const maxEvents = 256
	err := s.pastEvents(ctx, time.Unix(1, 0), until, func(event events.Message) {
		if id := event.Actor.ID; event.Type == events.ContainerEventType && len(s.replayed) <= maxEvents {
			s.replayed[id] = cmp.Or(s.replayed[id], &entry{})
			s.replayed[id].apply(event)
		}
	})
	if err != nil {
		s.Logger.Debug("Cannot read Docker's past events", "err", err)
	}
}

// pastExitOf prefers the replayed events. Docker's file says only that some signal was sent
// through its API during the run.
func (s *connection) pastExitOf(id string, state *state) (past pastExit) {
	finishedAt := parseTime(state.FinishedAt)
	if state.Running && !state.Restarting || time.Since(finishedAt) > 24*time.Hour { // Older exits have no condition.
		return past
	}
	if e := s.replayed[id]; e != nil && e.ended && !e.Exit.At.Before(finishedAt) {
		past = pastExit{requested: e.Exit.Requested, restartCancelled: e.Exit.RestartCancelled, oomAt: e.OOMAt}
		if past.requested || past.restartCancelled || !e.startedAt.IsZero() || !e.signalledAt.IsZero() {
			return past
		}
	}
	if s.wasStoppedManually(id, finishedAt) {
		mayBeOOM := state.OOMKilled && (&node.Exit{Code: state.ExitCode}).Killed()
		return pastExit{requested: !mayBeOOM, doubtsOOMFlag: mayBeOOM}
	}
	return past
}

// maxStateFile bounds what is read of a container's config.v2.json.
const maxStateFile = 4 << 20

// stateFile returns the path of a container's config.v2.json, or "" without a data directory.
func stateFile(rootDir, id string) string {
	if rootDir == "" {
		return ""
	}
	return filepath.Join(rootDir, "containers", filepath.Base(id), "config.v2.json")
}

func (s *connection) wasStoppedManually(id string, finishedAt time.Time) bool {
	var saved struct {
		HasBeenManuallyStopped bool
		State                  struct{ FinishedAt time.Time }
	}
	content, _, err := s.User.UID.ReadFile(s.Paths.Rootfs, stateFile(s.rootDir, id), maxStateFile)
	return err == nil && json.Unmarshal(content, &saved) == nil && saved.HasBeenManuallyStopped && saved.State.FinishedAt.Equal(finishedAt)
}

// markRewritten has the stopped containers inspected whose files have changed. From Docker 28,
// a start that fails sends no event at all.
func (s *connection) markRewritten() {
	s.Lock()
	inspectedAt := map[string]time.Time{}
	for id, e := range s.entries {
		if e.State != node.Running && e.inspected {
			inspectedAt[id] = e.inspectedAt
		}
	}
	s.Unlock()
	const clockTick = 20 * time.Millisecond // A file's time is that coarse.
	for id, at := range inspectedAt {
		if info, err := os.Lstat(stateFile(s.ourRootDir, id)); err == nil && info.ModTime().After(at.Add(-clockTick)) {
			s.Containers.Mark(keyOf(id))
		}
	}
}
