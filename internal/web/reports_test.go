package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/status"
)

// countingNode counts the reports that it has begun. Each ends once proceed is closed.
type countingNode struct {
	fakeNode
	reports atomic.Int32
	proceed chan struct{}
}

func (n *countingNode) Report(context.Context) status.Node {
	n.reports.Add(1)
	<-n.proceed
	return status.Node{}
}

func askReports(t *testing.T, r *reports, target string) {
	answer := httptest.NewRecorder()
	newLimiter(0, newRefusals(silent)).admit(r.serve).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
	if answer.Body.Len() == 0 {
		t.Errorf("%s: no answer", target)
	}
}

func TestReadersShareOneReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &countingNode{proceed: make(chan struct{})}
		r := newReports(node)
		var readers sync.WaitGroup
		for range 24 {
			readers.Go(func() { askReports(t, r, "/status") })
		}
		synctest.Wait()
		close(node.proceed)
		readers.Wait()
		askReports(t, r, "/status")
		if got := node.reports.Load(); got != 2 {
			t.Errorf("24 readers at once, and one after them, took %d reports", got)
		}
	})
}

func TestTenPagesCostWhatOneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const refreshes = 30
		for _, pages := range []int{1, 10} {
			node := &countingNode{proceed: make(chan struct{})}
			close(node.proceed)
			r := newReports(node)
			var open sync.WaitGroup
			for page := range pages {
				open.Go(func() {
					time.Sleep(time.Duration(10+190*page) * time.Millisecond)
					ticks := time.Tick(LiveInterval)
					for range refreshes {
						askReports(t, r, "/status?"+LiveQuery)
						<-ticks
					}
				})
			}
			open.Wait()
			time.Sleep(time.Until(time.Now().Add(time.Hour).Truncate(LiveInterval)))
			if got := node.reports.Load(); got != refreshes || r.live.Load() != nil {
				t.Errorf("%d pages took %d reports in %d refreshes, or one is still held", pages, got, refreshes)
			}
		}
	})
}
