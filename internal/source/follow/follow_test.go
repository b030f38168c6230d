package follow

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// These tests run on a fake clock. Their times are the manual's, and so are not taken from the code.

func TestLostEventsAreCaughtUpWithin30Seconds(t *testing.T) {
	for _, user := range rootAndUser {
		for _, scrapeInterval := range []int{1, 15, 30} {
			for lostAt := range 60 {
				synctest.Test(t, func(t *testing.T) {
					r := newMemoryRuntime(20)
					n := r.follow(t, user)
					for second := range lostAt + 30 {
						if second == lostAt {
							r.changeAll(func(c *node.Record) { c.State = node.Exited })
							r.do(func() { delete(r.containers, "c0") })
						}
						time.Sleep(time.Second)
						if second%scrapeInterval == 0 {
							n.scrape()
						}
						synctest.Wait()
					}
					exited := countWhere(n, func(c *node.Record) bool { return c.State == node.Exited })
					if all := len(n.Snapshot().Containers()); exited != 19 || all != 19 {
						t.Errorf("user %q, scraped every %d s, lost at %d s: %d of %d have exited", user.Name, scrapeInterval, lostAt, exited, all)
					}
				})
			}
		}
	}
}

func TestEvery25SecondsFourMoreContainersAreReadInFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(10)
		n := r.follow(t, host.User{})
		r.changeAll(rename)
		before := 0
		for _, want := range []int{4, 8, 10} {
			n.scrape()
			pass(25*time.Second - time.Nanosecond)
			early := countWhere(n, isRenamed)
			pass(time.Nanosecond)
			if got := countWhere(n, isRenamed); early != before || got != want {
				t.Errorf("%d were read just before the listing and %d after it, want %d and %d", early, got, before, want)
			}
			before = want
		}
	})
}

func TestDoubtedContainersAreReadAtOnce(t *testing.T) {
	for _, user := range rootAndUser {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(10)
			r.changeAll(func(c *node.Record) { c.Cgroups = []string{"/docker/" + c.ID} })
			n := r.follow(t, user)
			r.changeAll(rename)
			n.scrape()
			pass(time.Second)
			if got := countWhere(n, isRenamed); got != 10 {
				t.Errorf("user %q: %d of 10 were read", user.Name, got)
			}
		})
	}
}

func TestRuntimeCountsAsAskedOnlyOnceItsAnswersAreIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(0)
		n := r.follow(t, host.User{})
		pass(time.Minute)
		r.do(func() {
			r.containers["new"] = node.Record{Runtime: node.Docker, ID: "new"}
			r.readTakes["new"] = 3 * time.Second
		})
		found := time.Now()
		n.scrape()
		pass(2 * time.Second)
		if _, listedAt := n.feed.Demand(); !listedAt.Before(found) {
			t.Error("it counts as asked while the container is being read")
		}
		pass(time.Second)
		if _, listedAt := n.feed.Demand(); !listedAt.Equal(found) || len(n.Snapshot().Containers()) != 1 {
			t.Error("the container is not known after its read")
		}
	})
}

func TestHungRuntimeIsDownWithin20Seconds(t *testing.T) {
	for hungAt := range 25 {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			n := r.follow(t, host.User{})
			pass(time.Duration(hungAt) * time.Second)
			r.do(func() { r.frozen = true })
			pass(20 * time.Second)
			if e := n.feed.Endpoint(); e.Up || e.Failures.Of(node.Timeout) != 1 || len(n.Snapshot().Containers()) != 1 {
				t.Errorf("hung at %d s: %+v, with %d containers", hungAt, e, len(n.Snapshot().Containers()))
			}
		})
	}
}

func TestRuntimeThatHangsFromTheStartFailsWithin20Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(1)
		r.frozen = true
		n := r.follow(t, host.User{})
		pass(20 * time.Second)
		if e := n.feed.Endpoint(); e.Failures.Of(node.Timeout) != 1 {
			t.Errorf("got %+v", e)
		}
	})
}

func TestNamesComeWithin5SecondsOfASocketAnswering(t *testing.T) {
	for downFor := range 70 {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			r.absent = true
			n := r.follow(t, host.User{})
			pass(time.Duration(downFor) * time.Second)
			r.do(func() { r.absent = false })
			pass(5 * time.Second)
			if !isUp(n) || len(n.Snapshot().Containers()) != 1 {
				t.Errorf("after %d s without a socket: %+v", downFor, n.feed.Endpoint())
			}
		})
	}
}

func TestOnlyAUsersContainersEndWithTheirRuntime(t *testing.T) {
	for user, want := range map[host.User]int{rootAndUser[0]: 1, rootAndUser[1]: 0} {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			n := r.follow(t, user)
			r.do(func() { r.absent = true })
			r.cut <- struct{}{}
			pass(time.Second)
			if got := len(n.Snapshot().Containers()); got != want || isUp(n) {
				t.Errorf("user %q has %d containers, want %d: %+v", user.Name, got, want, n.feed.Endpoint())
			}
		})
	}
}

func TestEntriesOutliveTheirConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(2)
		n := r.follow(t, host.User{})
		before := n.Snapshot().Containers()
		r.do(func() { delete(r.containers, "c1") })
		r.cut <- struct{}{}
		pass(time.Second)
		if after := n.Snapshot().Containers(); !isUp(n) || len(after) != 1 || after[0].Record != before[0].Record {
			t.Errorf("want only c0, with the record that it had; got %+v", after)
		}
	})
}

func TestAUserIsNoLongerLimitedOnceAListingLeavesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(501)
		n := r.follow(t, rootAndUser[1])
		if err := n.feed.Endpoint().Limitation; !errors.Is(err, ErrTooMany) || len(n.Snapshot().Containers()) != 500 {
			t.Errorf("with one too many: %v, and %d containers", err, len(n.Snapshot().Containers()))
		}
		r.do(func() { clear(r.containers) })
		n.scrape()
		pass(25 * time.Second)
		if err := n.feed.Endpoint().Limitation; err != nil {
			t.Errorf("with none: %v", err)
		}
	})
}

func TestSlowContainerHoldsBackOthersNamesForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(3)
		r.readTakes["c0"] = time.Hour
		n := r.follow(t, host.User{})
		pass(time.Second)
		if got := len(n.Snapshot().Containers()); got != 2 || isUp(n) {
			t.Errorf("%d containers are known, and complete is %v", got, isUp(n))
		}
		pass(11 * time.Second)
		if !isUp(n) {
			t.Error("the listing still waits for it")
		}
	})
}

func TestListingEndsAfter30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			<-t.Context().Done()
			return nil, net.ErrClosed
		}}
		began := time.Now()
		err := List(t.Context(), &REST{client: http.Client{Transport: hung}}, "/containers/json", nil, func(struct{}) {})
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 30*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestEventOutweighsTheListingThatIsUnderWay(t *testing.T) {
	session := newSession(host.User{}, newEntry)
	session.beginListing(nil)
	web, db := node.Key{ID: "web"}, node.Key{ID: "db"}
	if listing := session.NoteEvent(web); !listing || !session.IsNewerThanList(web) || session.IsNewerThanList(db) {
		t.Error("only the container with an event is newer than the listing")
	}
}

func TestRestartCountIsALabelOnlyAfterARestart(t *testing.T) {
	for restarts, want := range map[int]map[string]string{0: nil, 2: {"restartcount": "2"}} {
		if got := WithRestartCount(nil, restarts); !maps.Equal(got, want) {
			t.Errorf("after %d restarts: %v", restarts, got)
		}
	}
}
