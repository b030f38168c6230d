package web

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// checkDelay is how long a client must stay connected before its unknown password is hashed.
	checkDelay = 250 * time.Millisecond
	// checkTimeout is how long it may then wait in the queue.
	checkTimeout = 10 * time.Second
	maxAccepted  = 256
)

// passwordQueue wraps exporter-toolkit's basic auth, which hashes each unknown password under one
// lock, even for clients that have disconnected. The queue admits one such request at a time, and
// drops those of disconnected clients. A password that was accepted before skips the queue.
type passwordQueue struct {
	refusals *refusals
	turn     chan struct{}

	mu       sync.Mutex
	accepted map[[sha256.Size]byte]bool
}

func newPasswordQueue(refusals *refusals) *passwordQueue {
	return &passwordQueue{refusals: refusals, turn: make(chan struct{}, 1), accepted: map[[sha256.Size]byte]bool{}}
}

// onAcceptKey holds, in a request's context, the function to call when its password is accepted.
type onAcceptKey struct{}

// before wraps the toolkit's handler.
func (q *passwordQueue) before(toolkit http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		user, password, hasPassword := req.BasicAuth()
		digest := sha256.Sum256([]byte(user + ":" + password))
		if !hasPassword || q.wasAccepted(digest) {
			toolkit.ServeHTTP(w, req)
			return
		}
		if !q.awaitTurn(w, req) {
			return
		}
		endTurn := sync.OnceFunc(func() { <-q.turn })
		defer endTurn()
		onAccept := func() {
			q.accept(digest)
			endTurn()
		}
		toolkit.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), onAcceptKey{}, onAccept)))
	})
}

// after wraps the handler that the toolkit calls once it has accepted a password.
func (*passwordQueue) after(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if onAccept, ok := req.Context().Value(onAcceptKey{}).(func()); ok {
			onAccept()
		}
		routes.ServeHTTP(w, req)
	})
}

func (q *passwordQueue) awaitTurn(w http.ResponseWriter, req *http.Request) bool {
	// net/http detects a disconnect only after the body has been read.
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, req.Body, maxHeaderBytes)); err != nil {
		http.Error(w, "No route takes a body.", http.StatusBadRequest)
		return false
	}
	select {
	case <-time.After(checkDelay):
	case <-req.Context().Done():
		panic(http.ErrAbortHandler)
	}
	select {
	case q.turn <- struct{}{}:
		return true
	case <-req.Context().Done():
		panic(http.ErrAbortHandler)
	case <-time.After(checkTimeout):
		q.refusals.refuse(w, "Too many passwords are waiting to be checked. Try again.")
		return false
	}
}

func (q *passwordQueue) wasAccepted(digest [sha256.Size]byte) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.accepted[digest]
}

func (q *passwordQueue) accept(digest [sha256.Size]byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.accepted) == maxAccepted { // Without users in the file, any password is accepted.
		clear(q.accepted)
	}
	q.accepted[digest] = true
}
