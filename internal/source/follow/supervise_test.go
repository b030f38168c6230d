package follow

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

func TestFrozenRuntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(1)
		n := r.follow(t, host.User{})
		r.do(func() { r.frozen = true })
		pass(20 * time.Second)
		if e := n.feed.Endpoint(); e.Up || e.Failures.Of(node.Timeout) != 1 || len(n.Snapshot().Containers()) != 1 {
			t.Errorf("while frozen: %+v, with %d containers", e, len(n.Snapshot().Containers()))
		}
		pass(time.Minute)
		r.do(func() { r.frozen = false })
		pass(25 * time.Second) // The try that is under way has to time out.
		if e := n.feed.Endpoint(); !e.Up || e.Err != nil {
			t.Errorf("after thawing: %+v", e)
		}
		if log := n.log.String(); strings.Count(log, "is up") != 2 || strings.Count(log, "is down") != 1 {
			t.Errorf("logged:\n%s", log)
		}
	})
}

// relisting is a source that has one container, and calls relist for each further listing.
func relisting(web *node.Record, relist func(doubted []node.Key) error) Source {
	return func(ctx context.Context, send node.Sink, attend func(context.Context, Link) error) error {
		send(node.Described{Record: web}, node.Listed{})
		return attend(ctx, Link{
			Ping: func(context.Context) error { return nil },
			Relist: func(_ context.Context, doubted []node.Key) error {
				if err := relist(doubted); err != nil {
					return err
				}
				send(node.Listed{})
				return nil
			},
		})
	}
}

func TestListingsFollowScrapesAndDoubts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := node.Record{Runtime: node.Docker, ID: "web", State: node.Running}
		calls := make(chan []node.Key, 100)
		n := supervise(t, host.User{}, relisting(&web, func(doubted []node.Key) error {
			calls <- doubted
			return nil
		}))
		expect := func(when string, count int) (last []node.Key) {
			t.Helper()
			synctest.Wait()
			if len(calls) != count {
				t.Errorf("%s: %d listings, want %d", when, len(calls), count)
			}
			for len(calls) > 0 {
				last = <-calls
			}
			return last
		}
		time.Sleep(time.Hour)
		expect("while nobody scrapes", 0)
		for range 8 {
			n.scrape()
			time.Sleep(15 * time.Second)
		}
		expect("in two minutes of scrapes", 5)
		time.Sleep(time.Hour)
		expect("after the last scrape", 1)

		doubt := func() {
			lost := web
			lost.Cgroups = []string{"/docker/web"}
			n.feed.Send(node.Described{Record: &lost})
			n.scrape()
		}
		doubt()
		if doubted := expect("after a doubt", 1); !slices.Equal(doubted, []node.Key{web.Key()}) {
			t.Errorf("doubted %v", doubted)
		}
		doubt()
		time.Sleep(time.Second - time.Nanosecond)
		expect("within a second of the last listing", 0)
		time.Sleep(time.Nanosecond)
		expect("a second after it", 1)
	})
}

func TestAFailedListingEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := supervise(t, host.User{}, relisting(&node.Record{ID: "web"}, func([]node.Key) error { return fs.ErrPermission }))
		n.scrape()
		pass(time.Minute)
		if e := n.feed.Endpoint(); !e.Up || e.Failures.Of(node.Permission) != 1 || !strings.Contains(n.log.String(), "listing again") {
			t.Errorf("got %+v, and logged:\n%s", e, &n.log)
		}
	})
}

func TestReconnectsSlowDownToALimit(t *testing.T) {
	for user, want := range map[host.User][]int{
		rootAndUser[0]: {100, 200, 400, 800, 1600, 2000, 2000},
		rootAndUser[1]: {100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := make(chan time.Time, 1)
			supervise(t, user, func(context.Context, node.Sink, func(context.Context, Link) error) error {
				tries <- time.Now()
				return fs.ErrNotExist
			})
			last := <-tries
			for i, pause := range want {
				at := <-tries
				if got := at.Sub(last); got != time.Duration(pause)*time.Millisecond {
					t.Errorf("user %q: pause %d is %v, want %d ms", user.Name, i, got, pause)
				}
				last = at
			}
		})
	}
}

func TestAnotherRuntimesSocketIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := make(chan struct{}, 100)
		n := supervise(t, host.User{}, func(context.Context, node.Sink, func(context.Context, Link) error) error {
			tries <- struct{}{}
			return fmt.Errorf("it is Podman: %w", ErrOtherRuntime)
		})
		pass(time.Minute)
		if endpoints := n.Snapshot().Endpoints(); len(tries) != 1 || len(endpoints) != 0 {
			t.Errorf("after %d tries: %+v", len(tries), endpoints)
		}
	})
}
