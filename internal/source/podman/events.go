package podman

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// event is one line of Podman's log of events.
type event struct {
	Action   string
	TimeNano int64
	// Attributes has the container's labels, beside the keys in ownAttributes.
	Actor struct{ Attributes map[string]string }
}

var ownAttributes = []string{"containerExitCode", "image", "name", "podId"}

// loggedExit is what the log says of one run. It outlives a container with --rm.
type loggedExit struct {
	node.Exit
	attributes map[string]string
}

// requestWindow is how soon an exit must follow a stop or a kill to be its result.
const requestWindow = 10 * time.Second

// readEvents returns the run that ended with exit, or the last one if that is nil. It returns nil
// if the log has none, as when it is off.
func (s *connection) readEvents(ctx context.Context, id string, exit *node.Exit) *loggedExit {
	since := time.Now().Add(-node.Afterlife)
	if exit != nil {
		since = exit.At.Add(-requestWindow)
	}
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	stream, err := s.api.Open(ctx, "/events", url.Values{
		"stream": {"false"}, "since": {since.Format(time.RFC3339Nano)},
		"filters": {fmt.Sprintf(`{"container":[%q],"event":["start","stop","kill","died"]}`, id)},
	})
	if err != nil {
		return nil
	}
	defer stream.Body.Close()
	log := runLog{exit: exit}
	_ = follow.Each(s.api, stream.Body, log.add) // What was read before an error still holds.
	return log.found
}

// runLog picks one run from the events of a container, which come in order.
type runLog struct {
	exit  *node.Exit
	found *loggedExit
	// startedAt and requestedAt are of the run that the events have reached.
	startedAt, requestedAt time.Time
	isPast                 bool
}

func (l *runLog) add(e event) {
	at := time.Unix(0, e.TimeNano).UTC()
	switch {
	case l.isPast, l.exit != nil && at.Before(l.exit.StartedAt):
	case e.Action == "start":
		l.startedAt, l.requestedAt, l.isPast = at, time.Time{}, l.found != nil && l.exit != nil
	case e.Action == "died":
		code, err := strconv.Atoi(e.Actor.Attributes["containerExitCode"])
		if err == nil {
			requested := at.Sub(l.requestedAt) < requestWindow
			l.found = &loggedExit{node.Exit{Code: code, At: notAfterNow(at), StartedAt: l.startedAt, Requested: requested}, e.Actor.Attributes}
		}
	case e.Action == "stop" && l.found != nil && l.found.StartedAt.Equal(l.startedAt): // It can come just after.
		l.found.Requested = true
	case e.Action == "stop", e.Action == "kill":
		l.requestedAt = at
	}
}

// applyLogged adds the log's evidence to an exit, or gives a container that we missed its only record.
// Only Podman's own record shows that there was no stop: one that overlaps a removal is not logged.
func (e *entry) applyLogged(logged *loggedExit, hasRecord bool) {
	exit := logged.Exit
	if e.Exit != nil {
		exit = *e.Exit
		exit.Requested = exit.Requested || logged.Requested
		if exit.Code == node.NoExitCode {
			exit.Code = logged.Code
		}
	}
	exit.Watched, e.Exit = hasRecord, &exit
	if e.run == nil {
		e.State = node.Exited
	}
	if !e.inspected {
		e.Name, e.Image, e.Labels = logged.attributes["name"], logged.attributes["image"], maps.Clone(logged.attributes)
		for _, key := range ownAttributes {
			delete(e.Labels, key)
		}
	}
}
