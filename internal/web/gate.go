package web

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// stuckAfter is how long a write must have waited for its client before the
// request may be evicted.
const stuckAfter = time.Second

// gate bounds the requests in flight. When it is full, a newcomer takes the place of
// a client that has stopped reading, or else is refused at once.
type gate struct {
	limit    int
	refusals *refusals
	began    time.Time // Times are kept as distances from this, to fit an atomic.

	mu       sync.Mutex
	inFlight map[*flight]struct{}
}

// flight is an admitted request, and the writer of its answer.
type flight struct {
	http.ResponseWriter
	gate       *gate
	connection net.Conn
	// writingSince is 0 between writes.
	writingSince atomic.Int64
}

// responder is a handler that can fail after its answer has begun.
type responder func(http.ResponseWriter, *http.Request) error

func newGate(limit int, refusals *refusals) *gate {
	return &gate{limit: limit, refusals: refusals, began: time.Now(), inFlight: map[*flight]struct{}{}}
}

func (g *gate) admit(respond responder) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		f := &flight{ResponseWriter: w, gate: g, connection: connectionOf(req)}
		admitted, evicted := g.enter(f)
		if evicted != nil {
			g.refusals.count(slowClient)
			drop(evicted.connection)
		}
		if !admitted {
			g.refusals.refuse(w, fmt.Sprintf("%d requests are in flight, which is the limit (--web.max-requests). Try again.", g.limit))
			return
		}
		defer g.leave(f)
		if respond(f, req) != nil {
			// Breaking the connection keeps a part from passing for the whole.
			panic(http.ErrAbortHandler)
		}
	})
}

func (g *gate) enter(f *flight) (admitted bool, evicted *flight) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limit > 0 && len(g.inFlight) >= g.limit {
		if evicted = g.longestStuck(); evicted == nil {
			return false, nil
		}
		delete(g.inFlight, evicted)
	}
	g.inFlight[f] = struct{}{}
	return true, evicted
}

func (g *gate) longestStuck() *flight {
	var stuck *flight
	earliest := int64(time.Since(g.began) - stuckAfter)
	for f := range g.inFlight {
		if since := f.writingSince.Load(); since != 0 && since < earliest {
			stuck, earliest = f, since
		}
	}
	return stuck
}

func (g *gate) leave(f *flight) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.inFlight, f)
}

func (f *flight) Write(p []byte) (int, error) {
	f.writingSince.Store(int64(time.Since(f.gate.began)))
	defer f.writingSince.Store(0)
	return f.ResponseWriter.Write(p)
}
