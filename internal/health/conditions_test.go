package health

import (
	"strings"
	"testing"
	"time"

	"container_exporter/internal/node"
)

func TestConditions(t *testing.T) {
	now := time.Now()
	of := func(c node.Container, status *node.PodStatus) Facts {
		return Facts{Workload: node.Workload{Container: &c, Status: status}}
	}
	ended := func(code int, ago time.Duration, change func(*Facts)) Facts {
		f := of(node.Container{State: node.Exited, Exit: &node.Exit{Code: code, At: now.Add(-ago)}}, nil)
		if change != nil {
			change(&f)
		}
		return f
	}
	writing := func(disks ...Disk) Facts {
		f := of(node.Container{State: node.Running}, nil)
		f.Disks = disks
		return f
	}
	// looping is a pod's container that ran for 3 s, and has now been up for the given time.
	looping := func(code int, state node.State, up time.Duration) Facts {
		f := ended(code, up, nil)
		c := f.Container
		c.State, c.Restarts, c.Labels, c.Exit.StartedAt = state, 2, map[string]string{node.LabelPodName: "web"}, c.Exit.At.Add(-3*time.Second)
		f.LastEnded, f.EarlierExit, f.PodRuns = c, &node.Exit{Code: code}, true
		f.Ended, f.Current = &Run{Exit: c.Exit, EndedAt: c.Exit.At}, &Run{Since: now.Add(-up)}
		return f
	}
	with := func(f Facts, change func(*Facts)) Facts { change(&f); return f }
	ranFor := func(d time.Duration) func(*Facts) {
		return func(f *Facts) { f.Container.Exit.StartedAt = f.Container.Exit.At.Add(-d) }
	}
	backOff := &node.PodStatus{Waiting: &node.Reason{Word: "CrashLoopBackOff", Message: "back-off"}}
	evicted := func(ago time.Duration) *node.PodStatus {
		return &node.PodStatus{Failure: &node.PodFailure{Reason: node.Reason{Word: "Evicted", Message: "low on disk"}, At: now.Add(-ago)}}
	}
	gate := &node.PodStatus{Gated: &node.Reason{Word: "ReadinessGatesNotReady", Message: "no gate"}}
	standIn := node.Container{Runtime: node.Kubernetes}

	// An exclamation mark follows each condition that is a fault.
	for name, test := range map[string]struct {
		facts Facts
		want  string
	}{
		"a record with no task":        {of(node.Container{}, nil), ""},
		"created":                      {of(node.Container{State: node.Created}, nil), "Waiting/Created!"},
		"restarting":                   {ended(1, 0, func(f *Facts) { f.Container.State = node.Restarting }), "Waiting/Restarting! Terminated/Error!"},
		"backing off":                  {ended(1, 0, func(f *Facts) { f.Status = backOff }), "Waiting/CrashLoopBackOff! Terminated/Error!"},
		"running again":                {ended(1, 0, func(f *Facts) { f.Status, f.Container.State = backOff, node.Running }), ""},
		"completed":                    {ended(0, 4*time.Minute, nil), "Terminated/Completed"},
		"completed long ago":           {ended(0, 6*time.Minute, nil), ""},
		"stopped":                      {ended(0, 0, func(f *Facts) { f.Container.Exit.Requested = true }), "Terminated/Stopped"},
		"a signal of unknown origin":   {ended(143, time.Hour, nil), "Terminated/Unknown"},
		"a Job's attempt":              {ended(3, 0, func(f *Facts) { f.InJob = true }), "Terminated/Error"},
		"a Job's old attempt":          {ended(3, 6*time.Minute, func(f *Facts) { f.InJob = true }), ""},
		"a debug container":            {ended(1, 0, func(f *Facts) { f.IsDebug = true }), "Terminated/Error"},
		"up in a loop":                 {looping(1, node.Running, 5*time.Second), "Unhealthy/CrashLoop!"},
		"up after a loop":              {looping(1, node.Running, 20*time.Second), ""},
		"down in a loop":               {looping(1, node.Exited, 0), "Terminated/Error!"},
		"completing in a loop":         {looping(0, node.Exited, 0), "Terminated/Completed Unhealthy/CrashLoop!"},
		"restarted once":               {with(looping(1, node.Running, 0), func(f *Facts) { f.Container.Restarts = 1 }), ""},
		"up in a deleted pod":          {with(looping(1, node.Running, 0), func(f *Facts) { f.PodEnding = true }), ""},
		"up after nine minutes":        {with(looping(1, node.Running, 0), ranFor(9*time.Minute)), "Unhealthy/CrashLoop!"},
		"up after ten minutes":         {with(looping(1, node.Running, 0), ranFor(10*time.Minute)), ""},
		"up for under twice as long":   {with(looping(1, node.Running, 119*time.Second), ranFor(time.Minute)), "Unhealthy/CrashLoop!"},
		"up for twice as long":         {with(looping(1, node.Running, 2*time.Minute), ranFor(time.Minute)), ""},
		"restarted by hand":            {with(looping(1, node.Running, 0), func(f *Facts) { f.Container.Exit.Requested = true }), ""},
		"signalled in a pod":           {looping(143, node.Running, 0), "Unhealthy/CrashLoop!"},
		"signalled outside a pod":      {with(looping(143, node.Running, 0), func(f *Facts) { f.Container.Labels = nil }), ""},
		"completed with its pod":       {with(looping(0, node.Exited, 0), func(f *Facts) { f.PodRuns = false }), "Terminated/Completed"},
		"completing, and backing off":  {with(looping(0, node.Exited, 0), func(f *Facts) { f.Status = backOff }), "Waiting/CrashLoopBackOff! Terminated/Completed"},
		"evicted, and still running":   {of(node.Container{State: node.Running}, evicted(0)), ""},
		"ended while its check failed": {ended(0, 0, func(f *Facts) { f.Container.Health = node.Unhealthy }), "Terminated/Completed"},
		"ended while it was not ready": {ended(0, 0, func(f *Facts) { f.Status = &node.PodStatus{NotReady: true} }), "Terminated/Completed"},
		"ended after its tag moved":    {ended(0, 0, func(f *Facts) { f.Container.ImageChanged = true }), "Terminated/Completed"},
		"completed at last":            {with(looping(0, node.Exited, 0), func(f *Facts) { f.EarlierExit.Code = 1 }), "Terminated/Completed"},
		"rerun for a child's OOM kill": {with(looping(0, node.Exited, 0), func(f *Facts) { f.Container.Exit.OOMKilled = true }), "Terminated/OOMKilled!"},
		"paused":                       {of(node.Container{State: node.Running, Paused: true, Health: node.Unhealthy}, nil), ""},
		"stopped between two runs":     {ended(3, 0, func(f *Facts) { f.Container.Exit.RestartCancelled = true }), "Terminated/Stopped"},
		"stopped with its pod":         {ended(143, 0, func(f *Facts) { f.PodEnding = true }), "Terminated/Stopped"},
		"failed, and its pod deleted":  {ended(3, 0, func(f *Facts) { f.PodEnding = true }), "Terminated/Stopped"},
		"failed hours ago":             {ended(3, 23*time.Hour, nil), "Terminated/Error!"},
		"failed days ago":              {ended(3, 25*time.Hour, nil), ""},
		"failed and removed":           {ended(3, 6*time.Minute, func(f *Facts) { f.Container.RemovedAt = now }), ""},
		"killed for memory":            {ended(137, time.Hour, func(f *Facts) { f.Ended = &Run{EndedAt: now, oomEventAt: now} }), "Terminated/OOMKilled!"},
		"check fails":                  {of(node.Container{State: node.Running, Health: node.Unhealthy}, nil), "Unhealthy/HealthCheck!"},
		"check is starting":            {of(node.Container{State: node.Running, Health: node.Starting}, nil), ""},
		"not ready":                    {of(node.Container{State: node.Running}, &node.PodStatus{NotReady: true}), "Unhealthy/NotReady!"},
		"evicted":                      {ended(0, 0, func(f *Facts) { f.Status, f.PodEnding = evicted(0), true }), "Terminated/Evicted!"},
		"refused":                      {of(standIn, evicted(time.Hour)), "Terminated/Evicted!"},
		"evicted days ago":             {of(standIn, evicted(25*time.Hour)), ""},
		"behind a gate":                {of(node.Container{State: node.Running}, gate), "Unhealthy/ReadinessGatesNotReady!"},
		"within its grace period":      {of(node.Container{State: node.Running}, &node.PodStatus{GraceEndsAt: now}), ""},
		"past its grace period":        {of(node.Container{State: node.Running}, &node.PodStatus{GraceEndsAt: now.Add(-time.Minute)}), "Unhealthy/StuckTerminating!"},
		"tag moved":                    {of(node.Container{State: node.Running, ImageChanged: true}, nil), "UpgradePending/ImageChanged"},
		"spec changed":                 {of(standIn, &node.PodStatus{WantedImage: "b"}), "UpgradePending/SpecChanged"},
		"no node":                      {of(standIn, &node.PodStatus{Unschedulable: &node.Reason{Word: "Unschedulable", Message: "0/1"}}), "Unschedulable/Unschedulable!"},
		"at the low mark":              {writing(volume("/data", 85, 15)), ""},
		"past the low mark":            {writing(volume("/data", 87, 13)), "DiskWatermarkLow/Volume!"},
		"past both marks":              {writing(Disk{Reason: WritableLayer, Device: "a", Used: 95, Available: 5}), "DiskWatermarkHigh/WritableLayer!"},
		"two volumes, one disk":        {writing(volume("/x", 95, 5), volume("/y", 95, 5)), "DiskWatermarkHigh/Volume!"},
		"two limits":                   {writing(Disk{Reason: Volume, Used: 87, Available: 13}, Disk{Reason: Volume, Used: 95, Available: 5}), "DiskWatermarkLow/Volume! DiskWatermarkHigh/Volume!"},
		"a file system of no size":     {writing(volume("/x", 0, 0)), ""},
	} {
		var got []string
		for _, c := range Conditions(test.facts, Watermarks{0.85, 0.9}, now) {
			text := string(c.Type) + "/" + string(c.Reason)
			if c.Unwell() {
				text += "!"
			}
			if c.Message == "" {
				t.Errorf("%s: %s has no message", name, text)
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestFailureTellsOfAChildsKill(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.kill(false)
		w.exit(byItself, 3)
		w.deliverAll()
		facts := Facts{Workload: node.Workload{Container: w.feeds[0].delivered}, Ended: w.lastRun()}
		got := Conditions(facts, Watermarks{}, time.Now())
		if len(got) != 1 || got[0].Reason != Error || !strings.Contains(got[0].Message, "a process in it was killed for lack of memory") {
			t.Errorf("got %+v", got)
		}
	})
}

func volume(mountpoint string, used, available uint64) Disk {
	return Disk{Reason: Volume, Device: "a", Mountpoint: mountpoint, Used: used, Available: available}
}

func TestUsePastALimitIsToldInFull(t *testing.T) {
	got := watermark(Disk{Reason: EphemeralStorage, Limit: "its limit", Used: 30, Excess: 20}, Watermarks{0.85, 0.9}).Message
	if !strings.Contains(got, "300% of its limit") {
		t.Error(got)
	}
}
