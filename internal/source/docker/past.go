package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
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

const (
	// eventLog is how many past events the daemon keeps.
	eventLog = 256
	// maxExitAge is the age up to which an exit's cause is looked for. An older exit has no condition.
	maxExitAge = 24 * time.Hour
)

// replay reads the daemon's past events. It does without them on an error, and without
// those whose timestamps lie ahead because the clock was set back.
func (s *connection) replay(ctx context.Context) {
	s.Lock()
	offset := s.presentOffset()
	s.Unlock()
	replayed := map[string]*entry{}
	err := s.pastEvents(ctx, time.Unix(1, 0), time.Now(), func(event events.Message) {
		if id := event.Actor.ID; event.Type == events.ContainerEventType && len(replayed) <= eventLog {
			replayed[id] = cmp.Or(replayed[id], &entry{})
			replayed[id].apply(event, momentOf(event.TimeNano, offset))
		}
	})
	if err != nil {
		s.Logger.Debug("Cannot read Docker's past events", "err", err)
	}
	s.Lock()
	defer s.Unlock()
	s.replayed = replayed
	for e := range s.Entries() {
		e.causes = s.replayedCauses(e.ID) // It may have restarted while we were disconnected.
		e.starting = false
	}
}

// replayedCauses has those of a stop that was under way when we connected.
func (s *connection) replayedCauses(id string) causes {
	if e := s.replayed[id]; e != nil {
		return e.causes
	}
	return causes{}
}

// replayedExit returns the run whose exit an inspect shows, if the replayed events have it.
func (s *connection) replayedExit(id string, i *inspection) *run {
	e := s.replayed[id]
	if e == nil || e.current == nil || !e.current.hasDieEvent() {
		return nil
	}
	// Docker stamps a die event after the exit. One from before it is an earlier run's.
	if exit := e.current.Exit; exit.Code != i.ExitCode || exit.At.Before(i.finishedAt) {
		return nil
	}
	return e.current
}

// pastExitOf prefers the replayed events. Docker's file says only that some signal was sent
// through its API during the run.
func (s *connection) pastExitOf(id string, i *inspection) (past pastExit) {
	if time.Since(i.finishedAt) > maxExitAge {
		return past
	}
	if r := s.replayedExit(id, i); r != nil {
		past = pastExit{requested: r.Exit.Requested, restartCancelled: r.Exit.RestartCancelled, oomAt: r.OOMAt}
		if past.requested || past.restartCancelled || r.hasStartEvent || !r.signalledAt.IsZero() {
			return past
		}
	}
	if s.wasStoppedManually(id, i.finishedAt) {
		mayBeOOM := i.OOMKilled && (&node.Exit{Code: i.ExitCode}).Killed()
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

// statStateFile returns nil if there is none that we can see.
func (s *connection) statStateFile(id string) fs.FileInfo {
	info, err := os.Lstat(stateFile(s.ourRootDir, id))
	if err != nil {
		return nil
	}
	return info
}

// markRewritten has the stopped containers inspected whose files have changed. From Docker 28,
// a start that fails sends no event at all.
func (s *connection) markRewritten() {
	s.Lock()
	files := map[string]fs.FileInfo{}
	for e := range s.Entries() {
		if e.State != node.Running && e.inspected {
			files[e.ID] = e.stateFile
		}
	}
	s.Unlock()
	for id, was := range files {
		if info := s.statStateFile(id); info != nil && !isSameVersion(was, info) {
			s.Containers.Mark(keyOf(id))
		}
	}
}

// isSameVersion also compares the inodes, since a file's time is coarse and Docker writes each version to a new file.
func isSameVersion(was, is fs.FileInfo) bool {
	return was != nil && os.SameFile(was, is) && was.ModTime().Equal(is.ModTime())
}
