package containerd

import (
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"container_exporter/internal/node"
)

// The labels in which containerd's restart monitor and nerdctl keep a container's state.
const (
	labelRestartCount = "containerd.io/restart.count"
	labelStateDir     = "nerdctl/state-dir"
	labelHealthState  = "nerdctl/healthstate"
)

// runLabels holds a container's labels as they were when its latest run began. A record's labels
// can be rewritten at any time, and each change would start new series.
type runLabels struct {
	shown map[string]string
	// runPID is the latest task, and runSince is when we first knew of it.
	runPID   uint32
	runSince time.Time
}

// beginRun takes a task. at is the time of its event, or zero if it was found without one.
func (e *entry) beginRun(pid uint32, at time.Time) {
	if pid == e.runPID {
		return
	}
	e.runPID, e.runSince = pid, at
	if at.IsZero() {
		e.runSince = e.updatedAt
	}
	e.adoptLabels()
}

// adoptLabels takes the record's labels, unless they were written after the run began. The record
// is read in the background, so one that is older than the run can still arrive after it.
func (e *entry) adoptLabels() {
	if e.described && (e.runPID == 0 || e.shown == nil || !e.updatedAt.After(e.runSince)) {
		e.shown = make(map[string]string, len(e.labels))
		maps.Copy(e.shown, e.labels)
		delete(e.shown, labelHealthState)
	}
}

func restartCount(labels map[string]string) int {
	count, _ := strconv.Atoi(labels[labelRestartCount])
	return max(count, 0)
}

// setHealth reads nerdctl's label, which has no exit code of the check.
func setHealth(c *node.Container, label string) {
	var state struct {
		Status        node.Health
		FailingStreak int
	}
	if label == "" || json.Unmarshal([]byte(label), &state) != nil {
		return
	}
	c.SetHealth(state.Status, state.FailingStreak, node.NoExitCode)
}
