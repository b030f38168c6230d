package status

import (
	"slices"
	"testing"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

func TestWorstAndNewestTroubleRanksFirst(t *testing.T) {
	container := func(kind, reason string, minute int64) Container {
		return Container{ChangedAt: time.Unix(60*minute, 0), Conditions: []Condition{
			{Type: "UpgradePending"}, {Type: kind, Reason: reason, Unwell: reason != "Completed"},
		}}
	}
	containers := []Container{
		container("Terminated", "Completed", 9),
		container("Waiting", "Created", 8),
		container("NearLimit", "Memory", 7),
		container("Unhealthy", "HealthCheck", 5),
		container("Waiting", "ImagePullBackOff", 6),
		container("Terminated", "Error", 1),
		container("Terminated", "OOMKilled", 3),
		container("Unhealthy", "CrashLoop", 2),
	}
	RankTrouble(containers)
	var got []int
	for _, c := range containers {
		got = append(got, c.TroubleRank)
	}
	if want := []int{0, 7, 6, 5, 4, 3, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKillThatARunOutlivesIsMarkedOnlyAtAKnownTime(t *testing.T) {
	now := time.Unix(1000, 0).UTC()
	for name, c := range map[string]struct {
		seenAt, after time.Time
		want          []Ending
	}{
		"between two readings": {now, now.Add(-time.Second), []Ending{{At: now, Reason: "ProcessKilled", Failed: true}}},
		"in the first reading": {seenAt: now},
		"before the graphs":    {seenAt: now.Add(-time.Hour), after: now.Add(-2 * time.Hour)},
	} {
		run := &node.Run{Evidence: node.Evidence{Kills: cgroupfs.Known(1), KillSeenAt: c.seenAt, KillAfter: c.after}}
		if got := recentEndings(&node.Container{Runs: []*node.Run{run}}, now); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOnlyTheContainersOfADownRuntimeAreStale(t *testing.T) {
	runtimes := []Runtime{{Name: "docker"}, {Name: "docker", User: "ann", Up: true}, {Name: "podman", Connecting: true}}
	for c, want := range map[*Container]bool{
		{Runtime: "docker"}: true, {Runtime: "docker", User: "ann"}: false, {Runtime: "podman"}: false, {Runtime: "docker", State: StateRemoved}: false,
	} {
		if got := isStale(c, runtimes); got != want {
			t.Errorf("%+v is stale: %v", c, got)
		}
	}
}

func TestConditionsNameOnlyTheAlertThatIsRaised(t *testing.T) {
	got := describeConditions([]health.Condition{
		{Type: health.Waiting, Reason: health.Restarting, Alert: health.WaitingAlert},
		{Type: health.Terminated, Reason: health.Error, Alert: health.CrashLoopingAlert},
		{Type: health.Throttled, Reason: health.CPUQuota, Alert: health.CPUThrottledAlert, Exempt: health.Job},
	})
	want := []Condition{
		{Type: "Waiting", Reason: "Restarting", Unwell: true},
		{Type: "Terminated", Reason: "Error", Unwell: true, Alert: "ContainerCrashLooping"},
		{Type: "Throttled", Reason: "CPUQuota", Exempt: "job"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
