package collector

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/node"
	"container_exporter/relabel"
)

// stuckListing is a runtime that is up, and never ends a further listing.
type stuckListing struct{}

func (stuckListing) Follow(ctx context.Context, sink node.Sink) error {
	sink.Replace(nil)
	<-ctx.Done()
	return ctx.Err()
}

func (stuckListing) Reconcile(ctx context.Context, _ []node.Key) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestNamelessCgroupIsHeldBack(t *testing.T) {
	for isStuck, heldFor := range map[bool]time.Duration{false: 5 * time.Second, true: 2 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			n, id := newNode(t), strings.Repeat("a", 64)
			n.start(relabel.Raw, Config{Groups: []Group{CPU}})
			if isStuck {
				n.collector.scanner.config.Inventory.Follow(t.Context(), node.Docker, "test", stuckListing{})
			}
			time.Sleep(time.Second)
			n.cgroup("/docker/"+id, nil)
			for _, step := range []struct {
				wait     time.Duration
				isServed bool
			}{{0, false}, {heldFor - 1, false}, {1, true}} {
				time.Sleep(step.wait)
				if got := strings.Contains(n.text(), id); got != step.isServed {
					t.Errorf("held back for %v: after a further %v, served is %v", heldFor, step.wait, got)
				}
			}
		})
	}
}
