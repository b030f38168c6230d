package fairqueue

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func takenQueue(t *testing.T) *Queue {
	q := new(Queue)
	if err := q.Acquire(t.Context(), netip.Addr{}); err != nil {
		t.Fatal(err)
	}
	return q
}

func TestAFloodDelaysAnotherClientByOneTurn(t *testing.T) {
	for name, c := range map[string]struct {
		flooder func(i int) string
		other   string
	}{
		"from a neighbor":             {func(int) string { return "192.0.2.1" }, "192.0.2.2"},
		"from a neighbor on IPv6":     {func(int) string { return "2001:db8::1" }, "2001:db8::2"},
		"from a whole network":        {func(i int) string { return fmt.Sprint("192.0.2.", i%256) }, "198.51.100.1"},
		"from one that is mapped":     {func(i int) string { return fmt.Sprint("::ffff:192.0.2.", i%256) }, "::ffff:198.51.100.1"},
		"from a site's IPv6 networks": {func(i int) string { return fmt.Sprintf("2001:db8:0:%x::%x", i%256, i) }, "2001:db8:1::1"},
		"from no address":             {func(int) string { return "" }, "fe80::1%eth0"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const flood = 2 * maxWaiting
				q := takenQueue(t)
				var served []string
				var refused atomic.Int32
				var clients sync.WaitGroup
				ask := func(client string) {
					address, _ := netip.ParseAddr(client)
					clients.Go(func() {
						if errors.Is(q.Acquire(t.Context(), address), ErrFull) {
							refused.Add(1)
							return
						}
						served = append(served, client)
						q.Release()
					})
					synctest.Wait()
				}
				for i := range flood {
					ask(c.flooder(i))
				}
				ask(c.other)
				q.Release()
				clients.Wait()

				if got := slices.Index(served, c.other); got != 1 {
					t.Errorf("the other client had turn %d", got)
				}
				if len(served) != maxWaiting || refused.Load() != flood+1-maxWaiting {
					t.Errorf("%d were served and %d refused", len(served), refused.Load())
				}
				if q.isTaken || len(q.waiting.subgroups) > 0 {
					t.Errorf("an idle queue is taken, or remembers %d networks", len(q.waiting.subgroups))
				}
			})
		})
	}
}

func TestAClientThatLeavesGetsNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := takenQueue(t)
		ctx, leave := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- q.Acquire(ctx, netip.IPv6Loopback()) }()
		synctest.Wait()
		leave()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		q.Release()
		if q.isTaken {
			t.Error("the turn went to a client that had left")
		}
	})
}
