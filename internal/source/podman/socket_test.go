package podman

import (
	"context"
	"log/slog"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
)

func TestContainerIsServedWithoutLabelsAfter10SecondsOfSilence(t *testing.T) {
	f := newFake(t)
	f.serve()
	f.create(web, "web")
	watcher := f.watch(false)
	synctest.Test(t, func(t *testing.T) {
		// The fake clock stands still while a real socket is read, so the silence begins before the dial.
		ctx, stop := context.WithCancel(t.Context())
		hung := &httptrace.ClientTrace{ConnectStart: func(_, _ string) { <-ctx.Done() }}
		inv := node.New(slog.New(slog.DiscardHandler))
		inv.Follow(httptrace.WithClientTrace(ctx, hung), node.Podman, "fake", f.source(watcher))
		defer inv.Wait()
		defer stop()
		time.Sleep(time.Minute) // The first listing has given up.
		f.start(web)
		watcher.Rescan()
		isServed := func() bool {
			synctest.Wait()
			all := inv.View().Containers()
			return len(all) == 1 && all[0].State == node.Running && all[0].Name == "web"
		}
		time.Sleep(10*time.Second - 1)
		if isServed() {
			t.Error("it is served while its labels may still come")
		}
		time.Sleep(time.Nanosecond)
		if !isServed() {
			t.Error("it is not served after 10 s")
		}
	})
}
