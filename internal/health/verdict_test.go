package health

import (
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
)

func TestReasonByTheRecordAlone(t *testing.T) {
	now := time.Now()
	pod := map[string]string{node.LabelPodName: "web"}
	longAgo, justBefore := now.Add(-time.Hour), now.Add(-time.Second)
	for name, test := range map[string]struct {
		container node.Container
		exit      node.Exit
		want      Reason
	}{
		"a failed start with code 0":   {exit: node.Exit{NotStarted: true}, want: Error},
		"a failed start with no code":  {exit: node.Exit{Code: node.NoExitCode, NotStarted: true}, want: Error},
		"a lost code":                  {exit: node.Exit{Code: node.NoExitCode, Watched: true}, want: Unknown},
		"a lost code, and an OOM kill": {node.Container{OOMGroup: true}, node.Exit{Code: node.NoExitCode, OOMKilled: true}, OOMKilled},
		"a kill in a run of a second":  {exit: node.Exit{Code: 137, StartedAt: justBefore, OOMKilled: true}, want: OOMKilled},
		"a kill in a run of an hour":   {exit: node.Exit{Code: 137, StartedAt: longAgo, OOMKilled: true}, want: Unknown},
		"a child's, in a first try":    {node.Container{Labels: pod}, node.Exit{OOMKilled: true}, Completed},
		"a child's, in a later try":    {node.Container{Labels: pod, Restarts: 1}, node.Exit{OOMKilled: true}, OOMKilled},
		"a child's, outside a pod":     {node.Container{Restarts: 1}, node.Exit{OOMKilled: true}, Completed},
		"SIGINT from nobody known":     {exit: node.Exit{Code: 130}, want: Unknown},
	} {
		test.exit.At = now
		if got := reasonOf(&test.container, &test.exit, nil); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func expectReason(t *testing.T, w *world, want Reason) {
	t.Helper()
	if got, run := w.verdict(); got != want {
		t.Errorf("got %s, want %s: %+v", got, want, run)
	}
}

func TestKillWindowGrowsWithMemory(t *testing.T) {
	for _, test := range []struct {
		peak  uint64
		delay time.Duration
		want  Reason
	}{
		{1 << 20, time.Second, OOMKilled},
		{1 << 20, time.Second + time.Millisecond, Unknown},
		{1 << 20, 11 * time.Second, Unknown},
		{1 << 20, 11*time.Second + time.Millisecond, Error},
		{4 << 30, 5 * time.Second, OOMKilled},
		{4 << 30, 5*time.Second + time.Millisecond, Unknown},
	} {
		inRunningWorld(t, node.Docker, func(t *testing.T, w *world) {
			w.last().peak.Store(test.peak)
			w.kill(true)
			w.deliverAll()
			w.pass(test.delay - exitTakes)
			w.exit(byOOM, 137)
			w.deliverAll()
			if got, _ := w.verdict(); got != test.want {
				t.Errorf("%v after a kill, at a peak of %d: got %s, want %s", test.delay, test.peak, got, test.want)
			}
		})
	}
}

func TestOwnCountOfNoKillOutweighsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true, node.Docker)
		w.start()
		w.reportKill() // It was in another container under the same limit.
		w.exit(byItself, 137)
		w.deliverAll()
		expectReason(t, w, Error)
	})
}

func TestKillBeforeTheFirstReadingHasNoTime(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.kill(false)
		w.pass(time.Hour)
		w.restartExporter()
		w.deliverAll()
		w.exit(byItself, 137)
		w.deliverAll()
		expectReason(t, w, Unknown)
	})
}

func TestKillInARunWhoseExitWasMissedIsNoEvidenceForTheNext(t *testing.T) {
	inRunningWorld(t, node.Containerd, func(t *testing.T, w *world) {
		w.kill(true)
		w.deliverAll()
		w.last().removed.Store(true)
		w.pass(100 * time.Millisecond)
		next := *w.feeds[0].delivered
		next.State, next.PID = node.Exited, 0
		next.Exit = &node.Exit{Code: 137, StartedAt: time.Now(), At: time.Now()}
		w.feeds[0].queue = append(w.feeds[0].queue, &next)
		w.deliverAll()
		expectReason(t, w, Unknown)
	})
}

// inRunningWorld runs a story on a fake clock. It begins when a container has run for an hour.
func inRunningWorld(t *testing.T, runtime node.Runtime, story func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true, runtime)
		w.start()
		w.deliverAll()
		w.pass(time.Hour)
		story(t, w)
	})
}
