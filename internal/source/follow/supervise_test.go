package follow

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// freezable is a runtime that answers nothing while it is frozen.
type freezable struct{ frozen atomic.Bool }

func (r *freezable) Follow(ctx context.Context, sink Sink) error {
	if r.frozen.Load() {
		time.Sleep(time.Second)
		return context.DeadlineExceeded
	}
	sink.Replace([]*Container{{Runtime: Containerd, ID: "web"}})
	<-ctx.Done()
	return ctx.Err()
}

func (r *freezable) Ping(ctx context.Context) error {
	if r.frozen.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestFrozenRuntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		inv := New(slog.New(slog.NewTextHandler(&log, nil)))
		ctx, stop := context.WithCancel(t.Context())
		var runtime freezable
		inv.Follow(ctx, Containerd, "socket", &runtime)
		inv.Settle(ctx)

		runtime.frozen.Store(true)
		time.Sleep(pingInterval + pingTimeout + time.Millisecond)
		view := inv.View()
		if e := view.Endpoints()[0]; e.Up || e.Failures[Timeout] != 1 || len(view.Containers()) != 1 {
			t.Errorf("while frozen: %+v, with %d containers", e, len(view.Containers()))
		}
		time.Sleep(time.Minute)
		runtime.frozen.Store(false)
		time.Sleep(5 * time.Second)
		if e := inv.View().Endpoints()[0]; !e.Up || e.Err != nil {
			t.Errorf("after thawing: %+v", e)
		}

		stop()
		inv.Wait()
		if ups, downs := strings.Count(log.String(), "is up"), strings.Count(log.String(), "is down"); ups != 2 || downs != 1 {
			t.Errorf("logged:\n%s", &log)
		}
	})
}

// relisting is a runtime that notes when it is asked to list again, and about whom.
type relisting struct {
	freezable
	calls chan []Key
}

func (r *relisting) Reconcile(_ context.Context, doubted []Key) error {
	r.calls <- doubted
	return nil
}

func TestListingsFollowScrapesAndDoubts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inv, runtime := New(slog.New(slog.DiscardHandler)), &relisting{calls: make(chan []Key, 100)}
		ctx, stop := context.WithCancel(t.Context())
		defer inv.Wait()
		defer stop()
		inv.Follow(ctx, Containerd, "socket", runtime)
		expect := func(when string, calls int) (last []Key) {
			t.Helper()
			if synctest.Wait(); len(runtime.calls) != calls {
				t.Errorf("%s: %d listings, want %d", when, len(runtime.calls), calls)
			}
			for len(runtime.calls) > 0 {
				last = <-runtime.calls
			}
			return last
		}
		time.Sleep(time.Hour)
		expect("while nobody scrapes", 0)
		for range 8 {
			inv.KeepFresh()
			time.Sleep(15 * time.Second)
		}
		expect("in two minutes of scrapes", 5)
		time.Sleep(time.Hour)
		expect("after the last scrape", 1)

		web := Key{Runtime: Containerd, ID: "web"}
		inv.Doubt(web)
		if doubted := expect("after a doubt", 1); !slices.Equal(doubted, []Key{web}) {
			t.Errorf("doubted %v", doubted)
		}
		time.Sleep(time.Millisecond)
		found := time.Now()
		inv.NoteNameless()
		if inv.AskedSince(found, "/web") {
			t.Error("it counts as asked before the listing")
		}
		if time.Sleep(minListInterval); expect("after a nameless cgroup", 1) != nil || !inv.AskedSince(found, "/web") {
			t.Error("it does not count as asked")
		}
	})
}

func TestNoUserPushesOutAnothersEndings(t *testing.T) {
	ended := []*Container{{ID: "root's", Exit: &Exit{}}}
	for i := range MaxEnded + 1 {
		ended = append(ended, &Container{User: "eve", Exit: &Exit{At: time.Unix(int64(i), 0)}})
	}
	roots, oldest := ended[0], ended[1]
	if tooOld := pastMaxEnded(ended); tooOld[roots] || !tooOld[oldest] {
		t.Errorf("root's is too old: %v; the user's oldest: %v", tooOld[roots], tooOld[oldest])
	}
}
