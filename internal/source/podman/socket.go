package podman

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// summary has the fields that we use of libpod's list of containers.
type summary struct {
	ID, State string
	Created   time.Time
	// ExitedAt is in seconds, and not positive if it never ended.
	ExitedAt int64
}

// hasSocket also records why there is none.
func (s *connection) hasSocket() bool {
	_, err := s.socket.Stat()
	if err != nil {
		unit := "systemctl enable --now podman.socket"
		if s.User.UID != 0 {
			unit = "systemctl --user enable --now podman.socket, as " + s.User.Name
		}
		s.Lock()
		defer s.Unlock()
		s.listedStores = ""
		s.SetLimitation(noSocketError(unit))
	}
	return err == nil
}

// noSocketError is the command that turns the socket on.
type noSocketError string

func (e noSocketError) Error() string {
	return "the socket is off, so there are no labels, pod names, manual stops or containers that ended earlier; to turn it on, run " + string(e)
}

func (noSocketError) Unwrap() error { return fs.ErrNotExist }

// isNoSuchContainer also takes the status 500 that Podman gives if a container is removed during the request.
func isNoSuchContainer(err error) bool {
	return follow.HasStatus(err, http.StatusNotFound) ||
		follow.HasStatus(err, http.StatusInternalServerError) && strings.Contains(err.Error(), "no such container")
}

// isAnswer is false if asking again may tell more.
func isAnswer(err error) bool {
	return err == nil || errors.Is(err, follow.ErrRecord) || isNoSuchContainer(err)
}

// noteFailure takes nil if the socket has answered.
func (s *connection) noteFailure(err error) {
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil:
		s.listedStores = "" // Only a listing finds a stopped container again.
		s.SetLimitation(fmt.Errorf("the socket cannot be asked for labels, pod names and manual stops: %w", err))
	case s.Count() < follow.MaxUserContainers:
		s.SetLimitation(nil)
	}
}

// list returns the containers that are to be followed.
func (s *connection) list(ctx context.Context) ([]summary, error) {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	selection := follow.NewSelection[summary](s.Session)
	err := follow.List(ctx, s.api, "/containers/json", url.Values{"all": {"true"}}, func(c summary) {
		switch {
		case stateOf(c.State) == node.Running:
			selection.AddActive(c)
		case c.ExitedAt > 0:
			selection.AddStopped(keyOf(c.ID), time.Unix(c.ExitedAt, 0), c)
		default:
			selection.AddStopped(keyOf(c.ID), c.Created, c)
		}
	})
	if err != nil {
		return nil, err
	}
	return selection.Finish(), nil
}

// listSocket marks as stale the entries that differ from the socket's listing.
func (s *connection) listSocket(ctx context.Context, stores storesState) {
	all, err := s.list(ctx)
	s.Lock()
	defer s.Unlock()
	s.noteFailure(err)
	if err != nil {
		return
	}
	s.listedStores = stores
	states := map[string]node.State{}
	for _, c := range all {
		_, id, _ := node.ParseCgroup(c.ID)
		if id != "" && id == c.ID && s.Add(keyOf(id)) != nil {
			states[id] = stateOf(c.State)
		}
	}
	for e := range s.Entries() {
		state, isListed := states[e.ID]
		if !e.isInKernel() && (!isListed || !e.isInspected || state != e.state()) {
			e.isStale = true
		}
	}
}
