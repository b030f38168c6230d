package docker

import (
	"context"
	"fmt"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"container_exporter/internal/source/follow"
	"container_exporter/inventory"
)

func (s *connection) List(ctx context.Context) (apply func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, follow.ListTimeout)
	defer cancel()
	reply, err := s.client.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return func() { s.applyList(reply.Items) }, nil
}

// applyList makes the entries agree with a listing, and has each inspected.
func (s *connection) applyList(all []container.Summary) {
	listed := make(map[string]bool, len(all))
	for _, summary := range all {
		listed[summary.ID] = true
		if s.IsNewerThanList(keyOf(summary.ID)) {
			continue
		}
		if e := s.entry(summary.ID); !e.inspected {
			e.setSummary(summary)
		}
	}
	for id, e := range s.entries {
		if !listed[id] && !s.IsNewerThanList(e.Key()) {
			s.drop(id)
			continue
		}
		s.publish(e)
		s.Containers.Mark(e.Key())
	}
	s.markImages()
}

// entry returns a container's entry, which it makes if need be.
func (s *connection) entry(id string) *entry {
	e := s.entries[id]
	if e == nil {
		e = &entry{Container: inventory.Container{Runtime: inventory.Docker, ID: id, Cgroups: cgroups(id, "", s.systemd)}}
		if past := s.replayed[id]; past != nil && !past.ended { // A stop may be under way.
			e.run = past.run
		}
		s.entries[id] = e
	}
	return e
}
