package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

// pastExit is the evidence of an exit whose events we did not get.
type pastExit struct {
	requested, restartCancelled, doubtsOOMFlag bool
	oomAt                                      time.Time
}

// replay reads the last 256 events that the daemon keeps. It does without them on an error.
func (s *connection) replay(ctx context.Context, until string, filters client.Filters) {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout/2)
	defer cancel()
	stream := s.client.Events(ctx, client.EventsListOptions{Since: "1", Until: until, Filters: filters})
	for {
		select {
		case event := <-stream.Messages:
			if event.Type == events.ContainerEventType {
				s.replayed[event.Actor.ID] = cmp.Or(s.replayed[event.Actor.ID], &entry{})
				s.replayed[event.Actor.ID].apply(event)
			}
		case err := <-stream.Err:
			if !errors.Is(err, io.EOF) {
				s.Logger.Debug("Cannot read Docker's past events", "err", err)
			}
			return
		}
	}
}

// pastExitOf prefers the replayed events. Docker's file says only that some signal was sent
// through its API during the run.
func (s *connection) pastExitOf(id string, state *container.State) (past pastExit) {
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
		mayBeOOM := state.OOMKilled && (&inventory.Exit{Code: state.ExitCode}).Killed()
		return pastExit{requested: !mayBeOOM, doubtsOOMFlag: mayBeOOM}
	}
	return past
}

// maxStateFile bounds what is read of a container's config.v2.json.
const maxStateFile = 16 << 20

// stateFile returns the path of a container's config.v2.json, or "" if it is not known.
func (s *connection) stateFile(id string) string {
	if s.rootDir == "" {
		return ""
	}
	return filepath.Join(s.rootDir, "containers", filepath.Base(id), "config.v2.json")
}

func (s *connection) wasStoppedManually(id string, finishedAt time.Time) bool {
	file, err := os.OpenFile(s.stateFile(id), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	var saved struct {
		HasBeenManuallyStopped bool
		State                  struct{ FinishedAt time.Time }
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || json.NewDecoder(io.LimitReader(file, maxStateFile)).Decode(&saved) != nil {
		return false
	}
	return saved.HasBeenManuallyStopped && saved.State.FinishedAt.Equal(finishedAt)
}

// markRewritten has the stopped containers inspected whose files have changed. From Docker 28,
// a start that fails sends no event at all.
func (s *connection) markRewritten() {
	s.Lock()
	inspectedAt := map[string]time.Time{}
	for id, e := range s.entries {
		if e.State != inventory.Running && e.inspected {
			inspectedAt[id] = e.inspectedAt
		}
	}
	s.Unlock()
	const clockTick = 20 * time.Millisecond // A file's time is that coarse.
	for id, at := range inspectedAt {
		if info, err := os.Lstat(s.stateFile(id)); err == nil && info.ModTime().After(at.Add(-clockTick)) {
			s.Containers.Mark(keyOf(id))
		}
	}
}
