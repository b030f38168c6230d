package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// crowded is a runtime whose containers "0", "1" and so on ended in that order.
type crowded struct {
	Connection

	session *Session[*Entry]
	count   int
}

func (c *crowded) Subscribe(ctx context.Context) (func() error, error) {
	return func() error {
		<-ctx.Done()
		return ctx.Err()
	}, nil
}

func (c *crowded) List(context.Context) (func(), error) {
	selection := NewSelection[int](c.session)
	for i := range c.count {
		selection.AddStopped(numbered(i), time.Unix(int64(i), 0), i)
	}
	all := selection.Finish()
	return func() {
		for _, ended := range all {
			publishEnded(c.session, ended)
		}
	}, nil
}

func (*crowded) ReadContainer(context.Context, node.Key) bool { return true }

func (*crowded) ReadImage(context.Context, Image) bool { return true }

func (*crowded) Close() {}

func numbered(number int) node.Key { return node.Key{ID: fmt.Sprint(number)} }

// publishEnded adds a container that ended at the second of its number.
func publishEnded(session *Session[*Entry], number int) {
	e := session.Add(numbered(number))
	e.State = node.Exited
	e.BeginRun().Exit = &node.Exit{At: time.Unix(int64(number), 0)}
	session.Publish(e)
}

func TestStoppedContainersPastTheLimitAreLoggedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		user          host.User
		listed, limit int
		logged        string
	}{
		"at the limit": {host.User{}, 1000, 1000, "limit=1000 left_out=1\n"},
		"far past it":  {host.User{}, 30_000, 1000, "limit=1000 left_out=29000\n"},
		"a user's":     {host.User{UID: 1000, Name: "eve"}, 600, 250, "limit=250 left_out=350\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runtime := &crowded{count: c.listed}
				n := supervise(t, c.user, New(c.user, newEntry, func(_ context.Context, session *Session[*Entry]) (Connection, error) {
					runtime.session = session
					return runtime, nil
				}))
				const later = 3
				for i := range later {
					runtime.session.Lock()
					publishEnded(runtime.session, c.listed+i)
					runtime.session.Unlock()
					synctest.Wait()
				}

				all := n.Snapshot().Containers()
				isTooOld := func(held *node.Container) bool { return held.LastExit.Exit.At.Unix() < int64(c.listed+later-c.limit) }
				if len(all) != c.limit || slices.ContainsFunc(all, isTooOld) {
					t.Errorf("the %d containers that are held are not the last %d to end", len(all), c.limit)
				}
				if log := n.log.String(); strings.Count(log, "left_out") != 1 || !strings.Contains(log, c.logged) {
					t.Errorf("want one line with %q, got:\n%s", c.logged, log)
				}
			})
		})
	}
}

func TestAContainerIsForgottenOnlyAfterItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := newRecorded(t, host.User{}).Session
		release := make(chan struct{})
		session.maxStopped = 1
		session.Containers = NewQueue(t.Context(), func(context.Context, node.Key) bool {
			<-release
			return true
		})
		held := func() map[node.Key]*Entry {
			synctest.Wait()
			session.Lock()
			defer session.Unlock()
			return maps.Clone(session.entries)
		}
		publishEnded(session, 0)
		publishEnded(session, 1)
		session.Containers.Mark(numbered(0))
		go session.keepTrimming(t.Context())
		if during := held(); len(during) != 2 {
			t.Errorf("during the read: %v", during)
		}
		close(release)
		time.Sleep(time.Second)
		if after := held(); len(after) != 1 || after[numbered(0)] != nil {
			t.Errorf("after the read: %v", after)
		}
	})
}

// withRoomForOne follows one stopped container, and trims only when the test does.
func withRoomForOne(t *testing.T) *Session[*Entry] {
	session := newRecorded(t, host.User{}).Session
	session.maxStopped = 1
	session.Containers = NewQueue(t.Context(), (&crowded{}).ReadContainer)
	return session
}

func publishRecord(session *Session[*Entry], record node.Record) *Entry {
	e := session.Add(record.Key())
	e.Record = record
	session.Publish(e)
	return e
}

// A sandbox's end can be read before that of its pod's container.
func TestASandboxStaysWhileItsPodsContainerRuns(t *testing.T) {
	session := withRoomForOne(t)
	inPod := map[string]string{node.LabelPodUID: "1", node.LabelPodName: "web", node.LabelPodNamespace: "shop"}
	sandbox := publishRecord(session, node.Record{ID: "sandbox", Labels: inPod})
	publishRecord(session, node.Record{ID: "app", State: node.Running, Labels: WithLabel(inPod, node.LabelContainerName, "app")})
	publishEnded(session, 1)
	session.trim()
	if session.Count() != 2 || !session.Has(sandbox) {
		t.Errorf("got %v", session.entries)
	}
}

// Else each listing would have it read, only to be forgotten.
func TestAnExitWithoutATimeIsDatedByTheCreation(t *testing.T) {
	session := withRoomForOne(t)
	publishEnded(session, 1)
	later := publishRecord(session, node.Record{ID: "later", State: node.Exited, CreatedAt: time.Unix(2, 0)})
	later.BeginRun().Exit = &node.Exit{Code: node.NoExitCode}
	session.Publish(later)
	session.trim()
	if session.Count() != 1 || !session.Has(later) {
		t.Errorf("got %v", session.entries)
	}
}

func TestAContainerThatIsAboutToRunIsNeverForgotten(t *testing.T) {
	for name, prepare := range map[string]func(*Entry){
		"restarting":     func(e *Entry) { e.State = node.Restarting },
		"starting":       func(e *Entry) { e.IsStarting = true },
		"with a process": func(e *Entry) { e.BeginRun().PID = 7 },
	} {
		session := withRoomForOne(t)
		e := publishRecord(session, node.Record{ID: "web", State: node.Created})
		prepare(e)
		publishEnded(session, 1)
		session.trim()
		if session.Count() != 2 {
			t.Errorf("%s: got %v", name, session.entries)
		}
	}
}
