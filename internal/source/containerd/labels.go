package containerd

import (
	"encoding/json"
	"maps"
	"strconv"

	"container_exporter/internal/node"
)

// The labels in which containerd's restart monitor and nerdctl keep a container's state.
const (
	labelRestartCount      = "containerd.io/restart.count"
	labelExplicitlyStopped = "containerd.io/restart.explicitly-stopped"
	labelRestartPolicy     = "containerd.io/restart.policy"
	labelRestartStatus     = "containerd.io/restart.status"
	labelAutoRemove        = "nerdctl/auto-remove"
	labelLogURI            = "nerdctl/log-uri"
	labelMounts            = "nerdctl/mounts"
	labelName              = "nerdctl/name"
	labelStopTimeout       = "nerdctl/stop-timeout"
	labelStateDir          = "nerdctl/state-dir"
	labelHealthState       = "nerdctl/healthstate"
)

// adoptLabels takes the record's labels, which is done as a run begins or the name changes. They
// can be rewritten at any time, and each change would start new series.
func (e *entry) adoptLabels() {
	labels := maps.Clone(e.stored.labels)
	delete(labels, labelHealthState)
	if len(labels) == 0 {
		labels = nil
	}
	e.Labels = labels
}

func restartCount(labels map[string]string) int {
	count, _ := strconv.Atoi(labels[labelRestartCount])
	return max(count, 0)
}

// setHealth reads nerdctl's label, which has no exit code of the check.
func setHealth(c *node.Record, label string) {
	var state struct {
		Status        node.Health
		FailingStreak int
	}
	if label == "" || json.Unmarshal([]byte(label), &state) != nil {
		c.SetHealth(node.NoCheck, 0, 0)
		return
	}
	c.SetHealth(state.Status, state.FailingStreak, node.NoExitCode)
}
