package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// stuckAfter is how long a write must have blocked before its request may be evicted. A client
// that reads at an ordinary pace blocks none for so long.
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
	// pastWrites is the total duration of the writes that have returned.
	pastWrites atomic.Int64
	evictOnce  sync.Once
}

type activeRequestKey struct{}

// activeRequestOf is for a request that a limiter has admitted.
func activeRequestOf(req *http.Request) *activeRequest {
	r, _ := req.Context().Value(activeRequestKey{}).(*activeRequest)
	return r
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
			evicted.evict()
		}
		if !admitted {
			l.refusals.refuse(w, tooManyRequests, fmt.Sprintf("%d requests are in flight, which is the limit (--web.max-requests). Try again.", l.limit))
			return
		}
		defer l.release(r)
		ctx := context.WithValue(req.Context(), activeRequestKey{}, r)
		if respond(r, req.WithContext(ctx)) != nil {
			// Abort the connection, so that the client cannot take a partial response for a complete one.
			panic(http.ErrAbortHandler)
		}
	})
}

func (l *limiter) acquire(r *activeRequest) (admitted bool, evicted *activeRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit > 0 && len(l.inFlight) >= l.limit {
		evicted = l.longestStuck()
		if evicted == nil {
			return false, nil
		}
		delete(l.inFlight, evicted)
	}
	l.inFlight[r] = struct{}{}
	return true, evicted
}

func (l *limiter) longestStuck() *activeRequest {
	var stuck *activeRequest
	longest := stuckAfter
	for r := range l.inFlight {
		if blocked := r.blockedFor(); blocked >= longest {
			stuck, longest = r, blocked
		}
	}
	return stuck
}

// now is never 0, which stands for no time.
func (l *limiter) now() int64 { return int64(time.Since(l.began)) + 1 }

func (l *limiter) release(r *activeRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.inFlight, r)
}

func (r *activeRequest) Write(p []byte) (int, error) {
	began := r.limiter.now()
	r.writingSince.Store(began)
	n, err := r.ResponseWriter.Write(p)
	r.writingSince.Store(0)
	r.pastWrites.Add(r.limiter.now() - began)
	return n, err
}

// blockedFor returns how long the present write has taken, or 0 between writes.
func (r *activeRequest) blockedFor() time.Duration {
	since := r.writingSince.Load()
	if since == 0 {
		return 0
	}
	return time.Duration(r.limiter.now() - since)
}

// blockedInTotal returns how long all writes have taken.
func (r *activeRequest) blockedInTotal() time.Duration {
	return time.Duration(r.pastWrites.Load()) + r.blockedFor()
}

// evict resets the connection, which makes the request's writes fail.
func (r *activeRequest) evict() {
	r.evictOnce.Do(func() {
		r.limiter.refusals.count(slowClient)
		drop(r.connection)
	})
}
