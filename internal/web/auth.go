package web

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"sync"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/crypto/bcrypt"

	"container_exporter/internal/fairqueue"
)

const (
	// checkDelay is how long a client must stay connected before its unknown password is hashed.
	checkDelay = 250 * time.Millisecond
	// checkTimeout is how long it may then wait in the queue. It is Prometheus' default timeout.
	checkTimeout = 10 * time.Second
	// maxAccepted limits the passwords that are remembered as right.
	maxAccepted = 256
)

// passwordQueue wraps exporter-toolkit's basic auth, which hashes each unknown password under one
// lock, even for clients that have disconnected. The queue admits one such request at a time, takes
// clients in turn, and drops the requests of those that have disconnected. A password that was
// accepted before skips the queue.
//
// The toolkit reads the file again, and lets everyone in if that has just lost its users. So the
// queue confirms each password that the toolkit accepts, against the configuration that was checked.
type passwordQueue struct {
	refusals *refusals
	turns    fairqueue.Queue

	mu       sync.Mutex
	accepted map[loginDigest]bool
}

// loginDigest covers a user, a password and the configured hash, so a new hash voids it.
type loginDigest [sha256.Size]byte

func newPasswordQueue(refusals *refusals) *passwordQueue {
	return &passwordQueue{refusals: refusals, accepted: map[loginDigest]bool{}}
}

// confirmation reports whether a request that the toolkit has accepted may go on.
type confirmation func() bool

type confirmationKey struct{}

// serve passes a request to the toolkit's handler.
func (q *passwordQueue) serve(w http.ResponseWriter, req *http.Request, config *toolkit.Config, next http.Handler) {
	user, password, hasPassword := req.BasicAuth()
	hash := string(config.Users[user])
	digest := loginDigest(sha256.Sum256([]byte(hash + ":" + user + ":" + password)))
	var confirm confirmation
	switch {
	case len(config.Users) == 0:
		confirm = func() bool { return true }
	case !hasPassword:
		confirm = func() bool { return false }
	case q.wasAccepted(digest):
		confirm = func() bool { return true }
	default:
		if !q.awaitTurn(w, req) {
			return
		}
		endTurn := sync.OnceFunc(q.turns.Release)
		defer endTurn()
		confirm = func() bool {
			defer endTurn()
			if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
				return false
			}
			q.accept(digest)
			return true
		}
	}
	next.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), confirmationKey{}, confirm)))
}

// confirmPassword wraps the handler that the toolkit calls once it has accepted a request.
func confirmPassword(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		confirm, ok := req.Context().Value(confirmationKey{}).(confirmation)
		if !ok || !confirm() {
			askForPassword(w)
			return
		}
		routes.ServeHTTP(w, req)
	})
}

func askForPassword(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Basic")
	http.Error(w, http.StatusText(http.StatusUnauthorized), http.StatusUnauthorized)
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
	queued, cancel := context.WithTimeout(req.Context(), checkTimeout)
	defer cancel()
	if q.turns.Acquire(queued, clientAddress(req)) == nil {
		return true
	}
	if req.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	q.refusals.refuse(w, tooManyPasswords, "Too many passwords are waiting to be checked. Try again.")
	return false
}

func (q *passwordQueue) wasAccepted(digest loginDigest) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.accepted[digest]
}

func (q *passwordQueue) accept(digest loginDigest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.accepted) == maxAccepted {
		clear(q.accepted)
	}
	q.accepted[digest] = true
}
