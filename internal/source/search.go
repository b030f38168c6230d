package source

import (
	"context"
	"slices"
	"time"

	"container_exporter/internal/source/follow"
)

// searchInterval is how often the usual sockets are checked for a runtime that starts late.
const searchInterval = 4 * time.Second

// search finds the runtimes' sockets. Each is reported once, even if it is replaced.
type search struct {
	pending []candidate
	found   []follow.Socket
}

type candidate struct {
	follow.Socket
	// given is true if the user named it, so it is reported even while it is absent.
	given bool
}

func newSearch(runtimes []Settings, rootfs string) (*search, error) {
	var s search
	for _, runtime := range runtimes {
		addresses, given := runtime.Addresses, true
		if len(addresses) == 0 {
			addresses, given = runtime.Sockets, false
		}
		for _, address := range addresses {
			socket := follow.Socket{Runtime: runtime.Name, Address: address, Rootfs: rootfs, AllowsTCP: runtime.AllowsTCP}
			if err := socket.Check(); err != nil {
				return nil, err
			}
			s.pending = append(s.pending, candidate{socket, given})
		}
	}
	return &s, nil
}

func (s *search) repeat(ctx context.Context, interval time.Duration, report func(follow.Socket)) {
	for ticks := time.Tick(interval); len(s.pending) > 0; s.next(report) {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// next reports the sockets that no earlier call has.
func (s *search) next(report func(follow.Socket)) {
	s.pending = slices.DeleteFunc(s.pending, func(c candidate) bool {
		if !c.given {
			path, ok := follow.Locate(c.Address, c.Rootfs)
			if !ok {
				return false
			}
			c.Address = path
		}
		if !slices.ContainsFunc(s.found, c.SameAs) {
			s.found = append(s.found, c.Socket)
			report(c.Socket)
		}
		return true
	})
}
