package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"container_exporter/internal/report"
)

// slowNode counts the reports that it has made.
type slowNode struct {
	fakeNode
	reports atomic.Int32
}

func (n *slowNode) Report(context.Context) report.Node {
	n.reports.Add(1)
	time.Sleep(time.Second)
	return report.Node{}
}

func TestReadersShareOneReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &slowNode{}
		var rendered atomic.Int32
		respond := (&reports{node: node}).handler(nil, func(io.Writer, report.Node) error {
			rendered.Add(1)
			return nil
		})
		var readers sync.WaitGroup
		for range 24 {
			readers.Go(func() { _ = respond(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) })
		}
		readers.Wait()
		if node.reports.Load() != 1 || rendered.Load() != 24 {
			t.Errorf("%d readers got %d reports, want 24 and 1", rendered.Load(), node.reports.Load())
		}
	})
}
