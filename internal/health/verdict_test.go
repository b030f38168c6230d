package health

import (
	"testing"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// killRead is a count of one kill, which a reading first showed that long before the end. The one before was long ago.
func killRead(before time.Duration, final node.Final) node.Evidence {
	return node.Evidence{Kills: cgroupfs.Known(1), KillSeenAt: ago(before), KillAfter: ago(time.Hour), Final: final}
}

func TestReasonAndKills(t *testing.T) {
	pod := map[string]string{node.LabelPodName: "web", node.LabelContainerName: "app"}
	sandbox := map[string]string{node.LabelPodName: "web", node.LabelContainerName: "POD"}
	killed := node.Exit{Code: 137, Watched: true}
	flagged := node.Exit{Code: 137, OOMKilled: true}
	final := node.Final{HasKills: true}
	large := node.Final{HasKills: true, PeakMemory: cgroupfs.Known(4 << 30)}
	noKill := node.Evidence{Kills: cgroupfs.Known(0), Final: final}
	for name, test := range map[string]struct {
		record   node.Record
		exit     node.Exit
		evidence node.Evidence
		// isShort is true of a run of a second. The others took an hour.
		isShort bool
		want    Reason
		kills   uint64
	}{
		"a failed start with code 0":   {exit: node.Exit{NotStarted: true}, want: Error},
		"a failed start with no code":  {exit: node.Exit{Code: node.NoExitCode, NotStarted: true}, want: Error},
		"a lost code":                  {exit: node.Exit{Code: node.NoExitCode, Watched: true}, want: Unknown},
		"a lost code, and an OOM kill": {record: node.Record{OOMGroup: true}, exit: node.Exit{Code: node.NoExitCode, OOMKilled: true}, want: OOMKilled, kills: 1},
		"a kill in a run of a second":  {exit: flagged, isShort: true, want: OOMKilled, kills: 1},
		"a kill in a run of an hour":   {exit: flagged, want: Unknown},
		"a kill in a pod":              {record: node.Record{Labels: pod}, exit: flagged, want: Unknown},
		"a kill of a whole group":      {record: node.Record{Labels: pod, OOMGroup: true}, exit: flagged, want: OOMKilled, kills: 1},
		"a child's, in a first try":    {record: node.Record{Labels: pod}, exit: node.Exit{OOMKilled: true}, want: Completed},
		"a child's, in a later try":    {record: node.Record{Labels: pod, Restarts: 1}, exit: node.Exit{OOMKilled: true}, want: OOMKilled, kills: 1},
		"a child's, outside a pod":     {record: node.Record{Restarts: 1}, exit: node.Exit{OOMKilled: true}, want: Completed},
		"SIGINT from nobody known":     {exit: node.Exit{Code: 130}, want: Unknown},
		"exit 143, and no request":     {exit: node.Exit{Code: 143, Watched: true}, want: Error},
		"a stop just after a kill":     {exit: node.Exit{Code: 137, Requested: true}, evidence: killRead(0, final), want: Stopped, kills: 1},

		"exit 137, with no reading":           {exit: killed, want: Unknown},
		"exit 137, with no kill":              {exit: killed, evidence: noKill, want: Error},
		"an event alone":                      {exit: killed, evidence: node.Evidence{OOMEventAt: now}, want: OOMKilled, kills: 1},
		"an old event alone":                  {exit: killed, evidence: node.Evidence{OOMEventAt: ago(2 * time.Second)}, want: Unknown},
		"an event, and no kill of its own":    {exit: killed, evidence: node.Evidence{Kills: cgroupfs.Known(0), OOMEventAt: now, Final: final}, want: Error},
		"a kill a second before":              {exit: killed, evidence: killRead(time.Second, final), want: OOMKilled, kills: 1},
		"a kill over a second before":         {exit: killed, evidence: killRead(time.Second+1, final), want: Unknown, kills: 1},
		"a kill 11 s before":                  {exit: killed, evidence: killRead(11*time.Second, final), want: Unknown, kills: 1},
		"a kill over 11 s before":             {exit: killed, evidence: killRead(11*time.Second+1, final), want: Error, kills: 1},
		"a kill 5 s before, at 4 GiB":         {exit: killed, evidence: killRead(5*time.Second, large), want: OOMKilled, kills: 1},
		"a kill over 5 s before, at 4 GiB":    {exit: killed, evidence: killRead(5*time.Second+1, large), want: Unknown, kills: 1},
		"an old kill, and no final reading":   {exit: killed, evidence: killRead(time.Minute, node.Final{}), want: Unknown, kills: 1},
		"a kill before the first reading":     {exit: killed, evidence: node.Evidence{Kills: cgroupfs.Known(1), KillSeenAt: now, Final: final}, want: Unknown, kills: 1},
		"a sandbox, by its runtime's word":    {record: node.Record{Labels: sandbox}, exit: killed, evidence: node.Evidence{OOMEventAt: now}, want: OOMKilled},
		"a group's first victim counts twice": {record: node.Record{OOMGroup: true}, exit: killed, evidence: node.Evidence{Kills: cgroupfs.Known(2), Final: final}, want: OOMKilled, kills: 1},
		"a kill that its event dates earlier": {
			exit:     killed,
			evidence: node.Evidence{Kills: cgroupfs.Known(1), KillSeenAt: now, KillAfter: ago(time.Hour), OOMEventAt: ago(6 * time.Second), Final: final},
			want:     Unknown,
			kills:    1,
		},
		"an old kill, and the event of a new one": {
			exit:     killed,
			evidence: node.Evidence{Kills: cgroupfs.Known(1), KillSeenAt: ago(time.Minute), KillAfter: ago(time.Hour), OOMEventAt: now},
			want:     OOMKilled,
			kills:    2,
		},
	} {
		run := &node.Run{Record: &test.record, BeganAt: ago(time.Hour), EndedAt: now, Exit: &test.exit, Evidence: test.evidence}
		if test.isShort {
			run.BeganAt = ago(time.Second)
		}
		kills, _ := Kills(run).Get()
		if got := ReasonOf(run); got != test.want || kills != test.kills {
			t.Errorf("%s: got %s with %d kills, want %s with %d", name, got, kills, test.want, test.kills)
		}
	}
}
