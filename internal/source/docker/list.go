package docker

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// list returns the containers that are to be followed.
func (s *connection) list(ctx context.Context) ([]summary, error) {
	s.Lock()
	began := time.Now()
	s.sinceListing = sinceListing{checkedAt: began}
	s.Unlock()
	selection := follow.NewSelection[summary](s.Session)
	err := follow.List(ctx, s.api, "/containers/json", url.Values{"all": {"1"}}, func(c summary) {
		if c.isRunning() || c.State == "restarting" {
			selection.AddActive(c)
		} else {
			selection.AddStopped(keyOf(c.ID), c.earliestEnd(began), c)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return selection.Finish(), nil
}

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	all, err := s.list(ctx)
	return func() { s.applyList(all) }, err
}

// applyList makes the entries agree with a listing, and has each inspected, the running ones first.
func (s *connection) applyList(all []summary) {
	listed, stopped := make(map[string]bool, len(all)), map[string]bool{}
	for _, summary := range all {
		listed[summary.ID], stopped[summary.ID] = true, !summary.isRunning()
		if !s.IsNewerThanList(keyOf(summary.ID)) {
			s.noteSummary(summary)
		}
	}
	var later []node.Key
	for id, e := range s.entries {
		switch {
		case !listed[id] && !s.IsNewerThanList(e.Key()):
			s.drop(id)
			continue
		case stopped[id] && e.State != node.Running:
			later = append(later, e.Key())
		default:
			s.Containers.Mark(e.Key())
		}
		s.publish(e)
	}
	for _, key := range later {
		s.Containers.Defer(key)
	}
}

// noteSummary tells whether a container's line differs from the one in the last listing.
func (s *connection) noteSummary(summary summary) (changed bool) {
	e := s.entry(summary.ID)
	if e == nil {
		return false
	}
	if !e.inspected {
		e.setSummary(summary)
	}
	was := e.summary
	e.summary = summary.state()
	return was != e.summary || summary.isRunning() != (e.State == node.Running)
}

func (s *connection) Changed(ctx context.Context) (changed []node.Key, err error) {
	if s.skipsListing(ctx) {
		return nil, nil
	}
	all, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	s.Lock()
	defer s.Unlock()
	listed := make(map[string]bool, len(all))
	for _, summary := range all {
		if listed[summary.ID] = true; s.noteSummary(summary) {
			changed = append(changed, keyOf(summary.ID))
		}
	}
	for id, e := range s.entries {
		if !listed[id] {
			changed = append(changed, e.Key())
		}
	}
	return changed, nil
}

func (s *connection) MarkStale(key node.Key) {
	if e := s.entries[key.ID]; e != nil {
		delete(s.images, e.Image)
		s.Containers.Mark(key)
	}
}

func (s *connection) Forget(key node.Key) { s.drop(key.ID) }

// entry returns a container's entry, which it makes if need be. It returns nil if the daemon is a
// user's, and the id is none or one too many.
func (s *connection) entry(id string) *entry {
	if e := s.entries[id]; e != nil || id == "" {
		return e
	}
	if s.User.UID != 0 {
		if _, parsed, _ := node.ParseCgroup(id); parsed != id {
			return nil
		}
		if len(s.entries) >= follow.MaxUserContainers {
			s.SetLimitation(follow.ErrTooMany)
			return nil
		}
	}
	e := &entry{Container: node.Container{Runtime: node.Docker, ID: id, Cgroups: s.cgroups(id, ""), CgroupRoot: s.User.UID.Slice()}}
	if past := s.replayed[id]; past != nil && !past.ended { // A stop may be under way.
		e.run = past.run
	}
	s.entries[id] = e
	return e
}
