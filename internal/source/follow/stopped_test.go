package follow

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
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

	session *Session
	count   int
}

func (c *crowded) Subscribe(ctx context.Context) (func() error, error) {
	return func() error {
		<-ctx.Done()
		return ctx.Err()
	}, nil
}

func (c *crowded) List(context.Context) (func(), error) {
	selection := NewSelection[node.Container](c.session)
	for i := range c.count {
		ended := endedAt(i)
		selection.AddStopped(ended.Key(), ended.Exit.At, ended)
	}
	all := selection.Finish()
	return func() {
		for _, ended := range all {
			c.session.Put(ended)
		}
	}, nil
}

func (c *crowded) Forget(key node.Key) { c.session.Remove(key) }

func (*crowded) ReadContainer(context.Context, node.Key) bool { return true }

func (*crowded) ReadImage(context.Context, Image) bool { return true }

func (*crowded) Close() {}

func endedAt(second int) node.Container {
	return node.Container{ID: fmt.Sprint(second), State: node.Exited, Exit: &node.Exit{At: time.Unix(int64(second), 0)}}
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
				var log bytes.Buffer
				inv := node.New(slog.New(slog.NewTextHandler(&log, nil)))
				runtime := &crowded{count: c.listed}
				inv.Follow(t.Context(), node.Docker, "fake", New(c.user, func(_ context.Context, session *Session) (Connection, error) {
					runtime.session = session
					return runtime, nil
				}))
				t.Cleanup(inv.Wait)
				synctest.Wait()
				const later = 3
				for i := range later {
					runtime.session.Lock()
					runtime.session.Put(endedAt(c.listed + i))
					runtime.session.Unlock()
					synctest.Wait()
				}

				all := inv.View().Containers()
				isTooOld := func(held *node.Container) bool { return held.Exit.At.Unix() < int64(c.listed+later-c.limit) }
				if len(all) != c.limit || slices.ContainsFunc(all, isTooOld) {
					t.Errorf("the %d containers that are held are not the last %d to end", len(all), c.limit)
				}
				if strings.Count(log.String(), "left_out") != 1 || !strings.Contains(log.String(), c.logged) {
					t.Errorf("want one line with %q, got:\n%s", c.logged, &log)
				}
			})
		})
	}
}

func TestAContainerIsForgottenOnlyAfterItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, release := newSession(nil, host.User{}), make(chan struct{})
		session.maxStopped = 1
		session.Containers = NewQueue(t.Context(), func(context.Context, node.Key) bool {
			<-release
			return true
		})
		held := func() map[node.Key]*node.Container {
			synctest.Wait()
			session.Lock()
			defer session.Unlock()
			return maps.Clone(session.records)
		}
		old := endedAt(0)
		session.Put(old)
		session.Put(endedAt(1))
		session.Containers.Mark(old.Key())
		go session.keepTrimming(t.Context(), session.Remove)
		if during := held(); len(during) != 2 {
			t.Errorf("during the read: %v", during)
		}
		close(release)
		time.Sleep(time.Second)
		if after := held(); len(after) != 1 || after[old.Key()] != nil {
			t.Errorf("after the read: %v", after)
		}
	})
}

// A sandbox's end can be read before that of its pod's container.
func TestASandboxStaysWhileItsPodsContainerRuns(t *testing.T) {
	session := newSession(nil, host.User{})
	session.maxStopped = 1
	session.Containers = NewQueue(t.Context(), (&crowded{}).ReadContainer)
	inPod := map[string]string{node.LabelPodUID: "1", node.LabelPodName: "web", node.LabelPodNamespace: "shop"}
	sandbox := node.Container{ID: "sandbox", Labels: inPod}
	session.Put(sandbox)
	session.Put(node.Container{ID: "app", State: node.Running, Labels: WithLabel(inPod, node.LabelContainerName, "app")})
	session.Put(endedAt(1))
	session.trim(session.Remove)
	if len(session.records) != 2 || session.records[sandbox.Key()] == nil {
		t.Errorf("got %v", session.records)
	}
}
