package web

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"container_exporter/internal/report"
)

// LiveInterval is how often a page or a watching terminal asks. They add the query LiveQuery, and
// then all who ask in the same interval of the clock get the same report.
const (
	LiveInterval = 2 * time.Second
	LiveQuery    = "live"
)

// reports serves /status. Concurrent requests share one report and encode one at a time, which
// leaves the other CPUs to scrapes.
type reports struct {
	node     Node
	inFlight singleflight.Group
	encoding sync.Mutex
	// live is the report of the present interval, or nil.
	live atomic.Pointer[report.Node]
}

func (r *reports) serve(w http.ResponseWriter, req *http.Request) error {
	node := r.live.Load()
	if node == nil || !req.URL.Query().Has(LiveQuery) {
		shared, _, _ := r.inFlight.Do("", func() (any, error) { return r.take(req.Context()), nil })
		node, _ = shared.(*report.Node)
	}
	w.Header().Set("Content-Type", "application/json")
	r.encoding.Lock()
	defer r.encoding.Unlock()
	return plainGzip.stream(unlockedWriter{w, &r.encoding}, req, func(body io.Writer) error { return report.WriteJSON(body, *node) })
}

func (r *reports) take(ctx context.Context) *report.Node {
	expiry := time.Now().Truncate(LiveInterval).Add(LiveInterval)
	node := new(r.node.Report(context.WithoutCancel(ctx)))
	r.live.Store(node)
	time.AfterFunc(time.Until(expiry), func() { r.live.CompareAndSwap(node, nil) })
	return node
}

// unlockedWriter releases a lock during each write, so that a slow client does not block others.
type unlockedWriter struct {
	http.ResponseWriter
	held *sync.Mutex
}

func (w unlockedWriter) Write(p []byte) (int, error) {
	w.held.Unlock()
	defer w.held.Lock()
	return w.ResponseWriter.Write(p)
}
