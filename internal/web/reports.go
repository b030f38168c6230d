package web

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/internal/status"
)

// LiveInterval is how often a page or a watching terminal asks. They add the query LiveQuery, and
// then all who ask in the same interval of the clock get the same report.
const (
	LiveInterval = 2 * time.Second
	LiveQuery    = "live"
)

// maxReports limits the reports that readers keep in memory. With the labels of each container, one
// is larger than a reading.
const maxReports = 2

// reports serves /status. Concurrent requests share one report and encode one at a time, which
// leaves the other CPUs to scrapes.
type reports struct {
	snapshots *snapshots[status.Node]
	encoding  sync.Mutex
	// live is the report of the present interval, or nil.
	live atomic.Pointer[snapshot[status.Node]]
}

func newReports(node Node) *reports {
	take := func() (status.Node, func()) { return node.Report(context.Background()), func() {} }
	return &reports{snapshots: newSnapshots(maxReports, take)}
}

func (r *reports) serve(w http.ResponseWriter, req *http.Request) error {
	client := activeRequestOf(req)
	node, err := r.acquire(client, req.URL.Query().Has(LiveQuery))
	if err != nil {
		return err
	}
	defer r.snapshots.release(node, client)
	w.Header().Set("Content-Type", "application/json")
	r.encoding.Lock()
	defer r.encoding.Unlock()
	encode := func(body io.Writer) error { return status.WriteJSON(body, node.value) }
	return plainGzip.stream(unlockedWriter{ResponseWriter: w, held: &r.encoding}, req, encode)
}

func (r *reports) acquire(client *activeRequest, wantsLive bool) (*snapshot[status.Node], error) {
	if live := r.live.Load(); live != nil && wantsLive {
		r.snapshots.join(live, client)
		return live, nil
	}
	node, err := r.snapshots.acquire(client)
	if err != nil {
		return nil, err
	}
	if r.live.Swap(node) != node {
		expiry := node.began.Truncate(LiveInterval).Add(LiveInterval)
		time.AfterFunc(time.Until(expiry), func() { r.live.CompareAndSwap(node, nil) })
	}
	return node, nil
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
