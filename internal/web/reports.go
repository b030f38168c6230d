package web

import (
	"context"
	"io"
	"maps"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"

	"container_exporter/internal/report"
)

// reports serves the node's report for the page and /status. Concurrent requests share one report
// and render one at a time, which leaves the other CPUs to scrapes.
type reports struct {
	node      Node
	inFlight  singleflight.Group
	rendering sync.Mutex
}

// handler streams the report as render writes it.
func (r *reports) handler(header http.Header, render func(io.Writer, report.Node) error) responder {
	return func(w http.ResponseWriter, req *http.Request) error {
		shared, _, _ := r.inFlight.Do("", func() (any, error) { return r.node.Report(context.WithoutCancel(req.Context())), nil })
		node, _ := shared.(report.Node)
		maps.Copy(w.Header(), header)
		r.rendering.Lock()
		defer r.rendering.Unlock()
		return compressed(unlockedWriter{w, &r.rendering}, req, func(body io.Writer) error { return render(body, node) })
	}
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
