package web

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// stuckAfter is how long a write must have blocked before its request may be evicted.
const stuckAfter = time.Second

// limiter limits the requests in flight. At the limit, a new request evicts one whose client has
// stopped reading, or else is refused immediately.
type limiter struct {
	limit    int
	refusals *refusals
	began    time.Time // Times are stored as offsets from this, to fit an atomic.Int64.

	mu       sync.Mutex
	inFlight map[*activeRequest]struct{}
}

// activeRequest is an admitted request. It wraps the ResponseWriter to time its writes.
type activeRequest struct {
	http.ResponseWriter
	limiter    *limiter
	connection net.Conn
	// writingSince is 0 between writes.
	writingSince atomic.Int64
}

// responder is a handler that can fail after it has started the response.
type responder func(http.ResponseWriter, *http.Request) error

func newLimiter(limit int, refusals *refusals) *limiter {
	return &limiter{limit: limit, refusals: refusals, began: time.Now(), inFlight: map[*activeRequest]struct{}{}}
}

func (l *limiter) admit(respond responder) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r := &activeRequest{ResponseWriter: w, limiter: l, connection: connectionOf(req)}
		admitted, evicted := l.acquire(r)
		if evicted != nil {
			l.refusals.count(slowClient)
			drop(evicted.connection)
		}
		if !admitted {
			l.refusals.refuse(w, fmt.Sprintf("%d requests are in flight, which is the limit (--web.max-requests). Try again.", l.limit))
			return
		}
		defer l.release(r)
		if respond(r, req) != nil {
			// Abort the connection, so that the client cannot take a partial response for a complete one.
			panic(http.ErrAbortHandler)
		}
	})
}

func (l *limiter) acquire(r *activeRequest) (admitted bool, evicted *activeRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit > 0 && len(l.inFlight) >= l.limit {
		if evicted = l.longestStuck(); evicted == nil {
			return false, nil
		}
		delete(l.inFlight, evicted)
	}
	l.inFlight[r] = struct{}{}
	return true, evicted
}

func (l *limiter) longestStuck() *activeRequest {
	var stuck *activeRequest
	earliest := int64(time.Since(l.began) - stuckAfter)
	for r := range l.inFlight {
		if since := r.writingSince.Load(); since != 0 && since < earliest {
			stuck, earliest = r, since
		}
	}
	return stuck
}

func (l *limiter) release(r *activeRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.inFlight, r)
}

func (r *activeRequest) Write(p []byte) (int, error) {
	r.writingSince.Store(int64(time.Since(r.limiter.began)))
	defer r.writingSince.Store(0)
	return r.ResponseWriter.Write(p)
}
