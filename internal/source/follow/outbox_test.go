package follow

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"container_exporter/internal/node"
)

func TestSlowSinkDelaysNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o outbox
		var got [][]node.Event
		release := make(chan struct{})
		o.setSink(func(events ...node.Event) {
			<-release
			got = append(got, events)
		})
		want := [][]node.Event{{webIs(node.Running), node.Listed{}}, {webIs(node.Exited)}, {node.Removed{Key: webKey}}}
		for _, batch := range want {
			o.send(batch...)
			o.send()
		}
		close(release)
		o.flush()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestFlushWaitsOnlyForEarlierEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o outbox
		o.setSink(func(...node.Event) { time.Sleep(time.Second) })
		began := time.Now()
		expect := func(want time.Duration) {
			o.flush()
			if got := time.Since(began); got != want {
				t.Errorf("a flush returned after %v, want %v", got, want)
			}
		}
		expect(0)
		var flushing sync.WaitGroup
		defer flushing.Wait()
		o.send(node.Listed{})
		o.send(node.Listed{})
		flushing.Go(func() { expect(2 * time.Second) })
		flushing.Go(func() { expect(2 * time.Second) })
		synctest.Wait()
		o.send(node.Listed{})
		expect(3 * time.Second)
	})
}
