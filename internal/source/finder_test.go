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
func oneContainer(ctx context.Context, send node.Sink, _ func(context.Context, follow.Link) error) error {
	send(node.Described{Record: &node.Record{Runtime: node.Docker, ID: "web"}}, node.Listed{})
	<-ctx.Done()
	return ctx.Err()
}

func TestLateRuntimeIsFoundWithin5Seconds(t *testing.T) {
	for startsAt := range 12 {
		synctest.Test(t, func(t *testing.T) {
			dir, logger := sourcetest.ShortDir(t), slog.New(slog.DiscardHandler)
			runtime := Runtime{
				Name: node.Docker, Sockets: []string{dir + "/socket"},
				New: func(follow.Socket, follow.Options) follow.Source { return oneContainer },
			}
			n, config := node.New(node.Config{Logger: logger}), Config{Runtimes: []Settings{{Runtime: runtime, Enabled: true}}}
			stop, err := Start(t.Context(), n, config, Machine{Paths: host.Paths{Rootfs: dir}}, time.Minute, logger)
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			time.Sleep(time.Duration(startsAt) * time.Second)
			synctest.Wait()
			sourcetest.ListenAt(t, dir+"/socket")
			time.Sleep(5 * time.Second)
			synctest.Wait()
			if len(n.Snapshot().Containers()) != 1 {
				t.Errorf("a runtime that started after %d s is not followed", startsAt)
			}
		})
	}
}
