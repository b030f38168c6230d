package status

import (
	"cmp"
	"slices"
	"time"

	"container_exporter/internal/health"
	"container_exporter/internal/node"
)

// IsUnwell tells whether one of a container's conditions is a fault.
func IsUnwell(c Container) bool {
	return slices.ContainsFunc(c.Conditions, func(condition Condition) bool { return condition.Unwell })
}

// severity says how soon a person should look at a condition.
type severity int

const (
	well severity = iota
	// minor conditions tend to hold for many containers at once, and for long.
	minor
	atRisk
	notServing
	failed
)

func severityOf(c Condition) severity {
	kind, reason := health.Type(c.Type), health.Reason(c.Reason)
	switch {
	case !c.Unwell:
		return well
	case kind == health.Terminated, kind == health.ProcessKilled, reason == health.CrashLoop:
		return failed
	case kind == health.DiskWatermarkLow, reason == health.Created:
		return minor
	case kind == health.DiskWatermarkHigh, kind == health.NearLimit:
		return atRisk
	}
	return notServing
}

func (c *Container) severity() (worst severity) {
	for _, condition := range c.Conditions {
		worst = max(worst, severityOf(condition))
	}
	return worst
}

// RankTrouble sets the TroubleRank of those that are unwell: the worst first, and then the last to change.
func RankTrouble(containers []Container) {
	var unwell []*Container
	for i := range containers {
		if IsUnwell(containers[i]) {
			unwell = append(unwell, &containers[i])
		}
	}
	slices.SortStableFunc(unwell, func(a, b *Container) int {
		return cmp.Or(cmp.Compare(b.severity(), a.severity()), b.ChangedAt.Compare(a.ChangedAt))
	})
	for i, c := range unwell {
		c.TroubleRank = i + 1
	}
}

func changedAt(c *node.Container) time.Time {
	times := []time.Time{c.CreatedAt}
	if r := c.LastRun(); r != nil {
		times = append(times, r.StartedAt, lastKillAt(r))
	}
	if c.LastExit != nil {
		times = append(times, c.LastExit.EndedAt)
	}
	return slices.MaxFunc(times, time.Time.Compare).UTC()
}

// lastKillAt is zero unless a run has had an OOM kill whose time is known.
func lastKillAt(r *node.Run) time.Time {
	switch {
	case r.Logged.Kills > 0:
		return r.Logged.Last.At
	case r.Kills.OrZero() > 0 && !r.KillAfter.IsZero(): // One that the first reading had may be of any age.
		return r.KillSeenAt
	}
	return time.Time{}
}

// graphedTime is how far back the page's graphs go.
const graphedTime = 5 * time.Minute

func recentEndings(c *node.Container, now time.Time) (endings []Ending) {
	add := func(at time.Time, reason string, isFailure bool) {
		if now.Sub(at) <= graphedTime {
			endings = append(endings, Ending{At: at.UTC(), Reason: reason, Failed: isFailure})
		}
	}
	for _, r := range slices.Backward(c.Exits) {
		reason := health.ReasonOf(r)
		add(r.EndedAt, string(reason), reason == health.Error || reason == health.OOMKilled)
	}
	if r := c.LastRun(); r != nil && r.EndedAt.IsZero() && !lastKillAt(r).IsZero() {
		add(lastKillAt(r), string(health.ProcessKilled), true)
	}
	return endings
}
