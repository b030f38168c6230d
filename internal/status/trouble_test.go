package status

import (
	"slices"
	"testing"
	"time"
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
