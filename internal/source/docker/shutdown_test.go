package docker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"container_exporter/internal/node"
	"container_exporter/internal/source/sourcetest"
)

// disconnect returns when the source has had the events so far, and has failed to connect again.
func (f *fake) disconnect(t *testing.T) {
	t.Helper()
	f.do(func() { f.isDown = true })
	f.events.Cut()
	sourcetest.Eventually(t, func() (err error) {
		f.do(func() {
			if f.refusals == 0 {
				err = errors.New("it is still connected")
			}
		})
		return err
	})
}

// reconnect returns when the source has listed again.
func (f *fake) reconnect(t *testing.T, run *sourcetest.Run) {
	t.Helper()
	f.do(func() { f.isDown = false })
	inspectNow(t, run)
}

func (f *fake) beginShutdown() { f.do(func() { f.isShuttingDown = true }) }

func (f *fake) replaceDaemon() {
	f.do(func() {
		f.isShuttingDown = false
		f.logged = nil
	})
}

// shutdowns has the ways in which a daemon stops web. Each ends with the next daemon, to which we have yet to connect.
var shutdowns = map[string]func(t *testing.T, f *fake, code int){
	"all of its events came": func(t *testing.T, f *fake, code int) {
		f.beginShutdown()
		f.stop(code)
		f.disconnect(t)
		f.replaceDaemon()
	},
	"only its signal came": func(t *testing.T, f *fake, code int) {
		f.beginShutdown()
		f.kill("web", syscall.SIGTERM)
		f.disconnect(t)
		f.die("web", code, false)
		f.replaceDaemon()
		f.logChecks(eventLog)
	},
	"no event came": func(t *testing.T, f *fake, code int) {
		f.beginShutdown()
		f.disconnect(t)
		f.stop(code)
		f.replaceDaemon()
	},
	"it was killed": func(t *testing.T, f *fake, code int) {
		f.disconnect(t)
		f.replaceDaemon()
		f.stop(code)
	},
}

func (f *fake) logChecks(count int) {
	for range count {
		f.act("web", events.ActionExecDie, nil, nil)
	}
}

func TestContainerThatStaysDownAfterAShutdown(t *testing.T) {
	for name, shutDown := range shutdowns {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.startWith(container.RestartPolicy{})
			run := f.follow(t)
			shutDown(t, f, 143)
			f.reconnect(t, run)
			awaitVerdict(t, run, "Error/RuntimeStopped")
		})
	}
}

func TestContainerThatComesBackAfterAShutdown(t *testing.T) {
	for name, shutDown := range shutdowns {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.startWith(container.RestartPolicy{Name: "always"})
			run := f.follow(t)
			shutDown(t, f, 143)
			f.start("web")
			f.reconnect(t, run)
			run.Await(t, "web", sourcetest.In(node.Running))
			awaitVerdict(t, run, "Stopped")
		})
	}
}

func TestShutdownShowsWhileTheDaemonIsDown(t *testing.T) {
	f, run := running(t)
	shutdowns["all of its events came"](t, f, 0)
	awaitVerdict(t, run, "Error/RuntimeStopped")
}

// A daemon that shuts down may end the stream between such a container's exit and the event of its removal.
func TestShutdownEndsBeforeAContainerHasRemovedItself(t *testing.T) {
	f := newFake(t)
	f.create("web")
	f.perform("--rm start")
	run := f.follow(t)
	run.Await(t, "web", func(c sourcetest.Container) bool { return c.RemovesItself })
	f.beginShutdown()
	f.stop(0)
	if err := os.Remove(stateFile(f.rootDir, "web")); err != nil {
		t.Fatal(err)
	}
	f.disconnect(t)
	awaitVerdict(t, run, "Error/RuntimeStopped")
}

func TestWhatComesBackWithTheDaemon(t *testing.T) {
	for name, c := range map[string]struct {
		policy    restartPolicy
		labels    map[string]string
		mark      stopMark
		comesBack bool
	}{
		"no policy":              {mark: unmarked},
		"retries are left":       {policy: restartPolicy{"on-failure", 3}, mark: unmarked, comesBack: true},
		"no retry is left":       {policy: restartPolicy{"on-failure", 2}, mark: unmarked},
		"unless-stopped":         {policy: restartPolicy{Name: "unless-stopped"}, mark: unmarked, comesBack: true},
		"unless-stopped, marked": {policy: restartPolicy{Name: "unless-stopped"}, mark: marked},
		"a task of a service":    {labels: map[string]string{node.LabelSwarmTaskID: "task"}, mark: marked, comesBack: true},
	} {
		e := entry{policy: c.policy, policyRestarts: 2}
		e.Labels = c.labels
		exit := node.Exit{Code: 143}
		e.stoppedByDaemon(&exit, c.mark)
		if !exit.Requested || (exit.Cause == "") != c.comesBack {
			t.Errorf("%s: got %+v", name, exit)
		}
	}
}

func TestStopOfARunWhoseStartIsNotInTheLog(t *testing.T) {
	for name, c := range map[string]struct {
		liveRestore bool
		otherEvents int
		want        string
	}{
		"the daemon has just begun": {want: "Error/RuntimeStopped"},
		"it has restored the run":   {liveRestore: true, want: "Stopped"},
		"it may have forgotten it":  {otherEvents: eventLog - 10, want: "Stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.liveRestore = c.liveRestore
			f.startWith(container.RestartPolicy{})
			f.replaceDaemon()
			f.logChecks(c.otherEvents)
			f.stop(0)
			awaitVerdict(t, f.follow(t), c.want)
		})
	}
}

func TestEndsThatAreNotTheShutdowns(t *testing.T) {
	for name, c := range map[string]struct {
		story       func(*testing.T, *fake)
		liveRestore bool
		want        string
	}{
		"a stop just before": {want: "Stopped", story: func(t *testing.T, f *fake) {
			f.stop(143)
			f.disconnect(t)
			f.replaceDaemon()
		}},
		"a stop that the shutdown completes": {want: "Stopped", story: func(t *testing.T, f *fake) {
			f.kill("web", syscall.SIGTERM)
			f.beginShutdown()
			f.disconnect(t)
			f.stop(143)
			f.replaceDaemon()
		}},
		"a stop that we missed": {want: "Stopped", story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.stop(143)
			f.replaceDaemon()
		}},
		"a stop under the next daemon": {want: "Stopped", story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.replaceDaemon()
			f.start("web")
			f.stop(143)
		}},
		"an exit whose event was lost before": {want: "Unknown", story: func(t *testing.T, f *fake) {
			f.events.Hold()
			f.die("web", 143, false)
			f.disconnect(t)
			f.replaceDaemon()
		}},
		"an exit while only the connection is down": {want: "Unknown", story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.die("web", 143, false)
		}},
		"the same, with its event forgotten": {want: "Unknown", story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.die("web", 143, false)
			f.logChecks(eventLog)
		}},
		"a job's end while a killed daemon is down": {want: "Completed", story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.die("web", 0, false)
			f.replaceDaemon()
		}},
		"an exit under live-restore": {want: "Unknown", liveRestore: true, story: func(t *testing.T, f *fake) {
			f.disconnect(t)
			f.die("web", 143, false)
			f.replaceDaemon()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.liveRestore = c.liveRestore
			f.startWith(container.RestartPolicy{})
			run := f.follow(t)
			c.story(t, f)
			f.reconnect(t, run)
			awaitVerdict(t, run, c.want)
		})
	}
}

func TestExitLongAfterADisconnectIsNotTheShutdowns(t *testing.T) {
	r := run{disconnectedAt: time.Now()}
	for delay, want := range map[time.Duration]bool{30 * time.Second: true, 30*time.Second + 1: false} {
		i := &inspection{finished: moment{at: r.disconnectedAt.Add(delay)}, past: pastEvidence{wholeLogAt: r.disconnectedAt.Add(time.Hour)}}
		if got := r.endedWithDaemon(i); got != want {
			t.Errorf("after %s: %v", delay, got)
		}
	}
}

func TestClosedSocketLeavesTheEvents30SecondsToCome(t *testing.T) {
	for _, closed := range []error{fs.ErrNotExist, syscall.ECONNREFUSED} {
		synctest.Test(t, func(t *testing.T) {
			withSession(t, func(s *connection) {
				if s.unlessShuttingDown(context.DeadlineExceeded) == nil {
					t.Error("a daemon that hangs counts as up")
				}
				for _, wait := range []time.Duration{0, 30*time.Second - 1} {
					time.Sleep(wait)
					if err := s.unlessShuttingDown(closed); err != nil {
						t.Errorf("after %s: %v", wait, err)
					}
				}
				time.Sleep(time.Nanosecond)
				if s.unlessShuttingDown(closed) == nil {
					t.Errorf("%v is still dropped", closed)
				}
			})
		})
	}
}
