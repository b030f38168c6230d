package docker

import (
	"context"
	"fmt"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"container_exporter/internal/refresh"
	"container_exporter/inventory"
)

// list gives the sink every container.
func (s *session) list(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, refresh.ListingTimeout)
	defer cancel()
	reply, err := s.client.ContainerList(listing, client.ContainerListOptions{All: true})
	if err != nil {
		return fmt.Errorf("listing containers: %w", err)
	}
	s.adopt(reply.Items)
	s.containers.Settle(refresh.Patience)
	s.images.Settle(refresh.Patience)

	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil {
		s.publisher.Listed()
	}
	return nil
}

// adopt makes the entries agree with a listing, and has each inspected.
func (s *session) adopt(all []container.Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := make(map[string]bool, len(all))
	for _, summary := range all {
		listed[summary.ID] = true
		if s.overtaken[summary.ID] {
			continue
		}
		if e := s.entry(summary.ID); !e.inspected {
			e.setSummary(summary)
		}
	}
	for id, e := range s.entries {
		if !listed[id] && !s.overtaken[id] {
			s.drop(id)
			continue
		}
		s.publish(e)
		s.containers.Mark(id)
	}
	s.overtaken = nil
	s.markImages()
}

// entry returns a container's entry, which it makes if need be.
func (s *session) entry(id string) *entry {
	e := s.entries[id]
	if e == nil {
		e = &entry{Container: inventory.Container{Runtime: inventory.Docker, ID: id, Cgroups: cgroups(id, "", s.systemd)}}
		s.entries[id] = e
	}
	return e
}
