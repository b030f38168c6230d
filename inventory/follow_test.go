package inventory

import (
	"context"
	"log/slog"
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
