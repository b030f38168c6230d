package source

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/sourcetest"
)

// oneContainer is a runtime that answers at once.
type oneContainer struct{}

func (oneContainer) Follow(ctx context.Context, sink node.Sink) error {
	sink.Replace([]*node.Container{{Runtime: node.Docker, ID: "web"}})
	<-ctx.Done()
	return ctx.Err()
}

func TestLateRuntimeIsFoundWithin5Seconds(t *testing.T) {
	for startsAt := range 12 {
		synctest.Test(t, func(t *testing.T) {
			dir, logger := sourcetest.ShortDir(t), slog.New(slog.DiscardHandler)
			runtime := Runtime{
				Name: node.Docker, Sockets: []string{dir + "/socket"},
				New: func(follow.Socket, follow.Options) node.Source { return oneContainer{} },
			}
			inv, config := node.New(logger), Config{Runtimes: []Settings{{Runtime: runtime, Enabled: true}}}
			stop, err := Start(t.Context(), inv, config, Node{Paths: host.Paths{Rootfs: dir}}, time.Minute, logger)
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			time.Sleep(time.Duration(startsAt) * time.Second)
			synctest.Wait()
			sourcetest.ListenAt(t, dir+"/socket")
			time.Sleep(5 * time.Second)
			synctest.Wait()
			if len(inv.View().Containers()) != 1 {
				t.Errorf("a runtime that started after %d s is not followed", startsAt)
			}
		})
	}
}
