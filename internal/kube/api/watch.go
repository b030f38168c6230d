package api

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"
)

// minWatchTimeout is the shortest timeout of a watch. Each is random, up to twice this, so that a
// cluster's nodes do not reconnect together.
const minWatchTimeout = 5 * time.Minute

// ErrWatchEnded means that a stream has ended, cleanly or not. Only the next request shows whether
// the server is still up.
var ErrWatchEnded = errors.New("the watch ended")

// EventType says what happened to an object.
type EventType string

// The types of event. An object that leaves the selection is Deleted.
const (
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
	// Bookmark carries only a later version to resume from.
	Bookmark EventType = "BOOKMARK"

	failed EventType = "ERROR"
)

// Watch is a stream of changes to a [Selection].
type Watch[T Object] struct {
	request request
	body    *responseBody
}

// Watch starts watching for changes after a version. It, or the first call of Next, fails with 410
// Gone if that version has expired.
//
// A dead connection ends the watch: client-go's pings detect it over HTTP/2, and the deadline over HTTP/1.
func (s Selection[T]) Watch(ctx context.Context, client *Client, version string) (*Watch[T], error) {
	timeout := minWatchTimeout + rand.N(minWatchTimeout)
	r := s.request("watch", timeout+headerTimeout)
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", version)
	r.query.Set("timeoutSeconds", strconv.Itoa(int(timeout.Seconds())))
	body, err := client.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Watch[T]{request: r, body: body}, nil
}

// Next waits for an event.
func (w *Watch[T]) Next() (EventType, T, error) {
	var object T
	var event struct {
		Type   EventType       `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	err := w.body.Decode(&event)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case malformed:
		return "", object, w.request.unreadable(err)
	case err != nil:
		return "", object, ErrWatchEnded
	case event.Type == failed:
		return "", object, w.request.statusError(event.Object)
	}
	if err := json.Unmarshal(event.Object, &object); err != nil {
		return "", object, w.request.unreadable(err)
	}
	return event.Type, object, nil
}

// Close ends the watch.
func (w *Watch[T]) Close() { w.body.close() }
