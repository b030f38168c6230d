package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// These tests run on a fake clock. Their times are the manual's, and so are not taken from the code.

// memoryRuntime is a runtime and its [Connection]. It sends no event, and its listing shows only
// ids and states.
type memoryRuntime struct {
	Connection
	session *Session
	cut     chan struct{}

	mu         sync.Mutex
	containers map[string]node.Container
	// readTakes is how long it takes to read each container.
	readTakes      map[string]time.Duration
	frozen, absent bool
}

func newMemoryRuntime(count int) *memoryRuntime {
	r := &memoryRuntime{cut: make(chan struct{}), containers: map[string]node.Container{}, readTakes: map[string]time.Duration{}}
	for i := range count {
		id := fmt.Sprint("c", i)
		r.containers[id] = node.Container{Runtime: node.Docker, ID: id, Name: id, State: node.Running}
	}
	return r
}

func (r *memoryRuntime) do(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *memoryRuntime) changeAll(change func(*node.Container)) {
	r.do(func() {
		for id, c := range r.containers {
			change(&c)
			r.containers[id] = c
		}
	})
}

func (r *memoryRuntime) follow(t *testing.T, user host.User) *node.Inventory {
	inv := node.New(slog.New(slog.DiscardHandler))
	inv.Follow(t.Context(), node.Docker, "memory", New(user, r.connect))
	t.Cleanup(inv.Wait)
	synctest.Wait()
	return inv
}

func (r *memoryRuntime) connect(_ context.Context, session *Session) (Connection, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.absent {
		return nil, fs.ErrNotExist
	}
	r.session = session
	return r, nil
}

func (r *memoryRuntime) Close() {}

func (r *memoryRuntime) Ping(ctx context.Context) error {
	var frozen bool
	r.do(func() { frozen = r.frozen })
	if frozen {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (r *memoryRuntime) Subscribe(ctx context.Context) (receive func() error, err error) {
	return func() error {
		select {
		case <-ctx.Done():
		case <-r.cut:
		}
		return fs.ErrClosed
	}, r.Ping(ctx)
}

func (r *memoryRuntime) List(ctx context.Context) (apply func(), err error) {
	changed, err := r.Changed(ctx)
	return func() {
		for _, key := range changed {
			r.MarkStale(key)
		}
	}, err
}

func (r *memoryRuntime) Changed(context.Context) (changed []node.Key, err error) {
	r.session.Lock()
	known := maps.Clone(r.session.records)
	r.session.Unlock()
	r.do(func() {
		for _, c := range r.containers {
			if was := known[c.Key()]; was == nil || was.State != c.State {
				changed = append(changed, c.Key())
			}
			delete(known, c.Key())
		}
	})
	return slices.AppendSeq(changed, maps.Keys(known)), nil
}

func (r *memoryRuntime) MarkStale(key node.Key) {
	if key.Namespace == "" {
		r.session.Containers.Mark(key)
	}
}

func (r *memoryRuntime) ReadContainer(ctx context.Context, key node.Key) bool {
	var c node.Container
	var takes time.Duration
	r.do(func() { c, takes = r.containers[key.ID], r.readTakes[key.ID] })
	select {
	case <-ctx.Done():
		return true
	case <-time.After(takes):
	}
	r.session.Lock()
	defer r.session.Unlock()
	if c.ID == "" {
		r.session.Remove(key)
	} else {
		r.session.Put(c)
	}
	return true
}

func (r *memoryRuntime) ReadImage(context.Context, Image) bool { return true }

var rootAndUser = []host.User{{}, {UID: 1000, Name: "eve"}}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func countWhere(inv *node.Inventory, holds func(*node.Container) bool) (count int) {
	for _, c := range inv.View().Containers() {
		if holds(c) {
			count++
		}
	}
	return count
}

func isRenamed(c *node.Container) bool { return c.Name == "renamed" }

func rename(c *node.Container) { c.Name = "renamed" }

func isUp(inv *node.Inventory) bool { return inv.View().Endpoints()[0].Up }

func TestLostEventsAreCaughtUpWithin30Seconds(t *testing.T) {
	for _, user := range rootAndUser {
		for _, scrapeInterval := range []int{1, 15, 30} {
			for lostAt := range 60 {
				synctest.Test(t, func(t *testing.T) {
					r := newMemoryRuntime(20)
					inv := r.follow(t, user)
					for second := range lostAt + 30 {
						if second == lostAt {
							r.changeAll(func(c *node.Container) { c.State = node.Exited })
							r.do(func() { delete(r.containers, "c0") })
						}
						time.Sleep(time.Second)
						if second%scrapeInterval == 0 {
							inv.KeepFresh()
						}
						synctest.Wait()
					}
					exited := countWhere(inv, func(c *node.Container) bool { return c.State == node.Exited })
					if all := len(inv.View().Containers()); exited != 19 || all != 19 {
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
		inv := r.follow(t, host.User{})
		r.changeAll(rename)
		before := 0
		for _, want := range []int{4, 8, 10} {
			inv.KeepFresh()
			pass(25*time.Second - time.Nanosecond)
			early := countWhere(inv, isRenamed)
			pass(time.Nanosecond)
			if got := countWhere(inv, isRenamed); early != before || got != want {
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
			inv := r.follow(t, user)
			r.changeAll(rename)
			for _, c := range inv.View().Containers() {
				inv.Doubt(c.Key())
			}
			pass(time.Second)
			if got := countWhere(inv, isRenamed); got != 10 {
				t.Errorf("user %q: %d of 10 were read", user.Name, got)
			}
		})
	}
}

func TestRuntimeCountsAsAskedOnlyOnceItsAnswersAreIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(0)
		inv := r.follow(t, host.User{})
		pass(time.Minute)
		r.do(func() {
			r.containers["new"] = node.Container{Runtime: node.Docker, ID: "new"}
			r.readTakes["new"] = 3 * time.Second
		})
		found := time.Now()
		inv.NoteNameless()
		pass(2 * time.Second)
		if inv.AskedSince(found, "/new") {
			t.Error("it counts as asked while the container is being read")
		}
		pass(time.Second)
		if !inv.AskedSince(found, "/new") || len(inv.View().Containers()) != 1 {
			t.Error("the container is not known after its read")
		}
	})
}

func TestHungRuntimeIsDownWithin20Seconds(t *testing.T) {
	for hungAt := range 25 {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			inv := r.follow(t, host.User{})
			pass(time.Duration(hungAt) * time.Second)
			r.do(func() { r.frozen = true })
			pass(20 * time.Second)
			if e := inv.View().Endpoints()[0]; e.Up || e.Failures[node.Timeout] != 1 || len(inv.View().Containers()) != 1 {
				t.Errorf("hung at %d s: %+v, with %d containers", hungAt, e, len(inv.View().Containers()))
			}
		})
	}
}

func TestRuntimeThatHangsFromTheStartFailsWithin20Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(1)
		r.frozen = true
		inv := r.follow(t, host.User{})
		pass(20 * time.Second)
		if e := inv.View().Endpoints()[0]; e.Failures[node.Timeout] != 1 {
			t.Errorf("got %+v", e)
		}
	})
}

func TestNamesComeWithin5SecondsOfASocketAnswering(t *testing.T) {
	for downFor := range 70 {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			r.absent = true
			inv := r.follow(t, host.User{})
			pass(time.Duration(downFor) * time.Second)
			r.do(func() { r.absent = false })
			pass(5 * time.Second)
			if !isUp(inv) || len(inv.View().Containers()) != 1 {
				t.Errorf("after %d s without a socket: %+v", downFor, inv.View().Endpoints())
			}
		})
	}
}

func TestOnlyAUsersContainersEndWithTheirRuntime(t *testing.T) {
	for user, want := range map[host.User]int{rootAndUser[0]: 1, rootAndUser[1]: 0} {
		synctest.Test(t, func(t *testing.T) {
			r := newMemoryRuntime(1)
			inv := r.follow(t, user)
			r.do(func() { r.absent = true })
			r.cut <- struct{}{}
			pass(time.Second)
			if got := len(inv.View().Containers()); got != want || isUp(inv) {
				t.Errorf("user %q has %d containers, want %d: %+v", user.Name, got, want, inv.View().Endpoints())
			}
		})
	}
}

func TestSlowContainerHoldsBackOthersNamesForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMemoryRuntime(3)
		r.readTakes["c0"] = time.Hour
		inv := r.follow(t, host.User{})
		pass(time.Second)
		if got := len(inv.View().Containers()); got != 2 || isUp(inv) {
			t.Errorf("%d containers are known, and complete is %v", got, isUp(inv))
		}
		pass(11 * time.Second)
		if !isUp(inv) {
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
	session := newSession(nil, host.User{})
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
