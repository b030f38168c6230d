// Package fairqueue shares something scarce among the clients of a server, so that one that asks
// for much cannot use up another's share.
//
// Turns go round the networks that have requests waiting, and within a network round its
// addresses. Addresses alone would favor a host that has an IPv6 subnet to itself, and networks
// alone would not tell apart the pods of a node.
package fairqueue

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
)

const (
	// maxWaiting limits the requests that wait, which are all that a queue remembers.
	maxWaiting = 256
	// The lengths of the prefixes that count as one network: what a node or a site is usually given.
	networkBitsIPv4 = 24
	networkBitsIPv6 = 56
)

// ErrFull means that a request lost its place, because the queue was full and its client had the most.
var ErrFull = errors.New("too many requests are waiting")

// Queue gives one request at a time its turn. The zero value is ready, and safe for concurrent use.
type Queue struct {
	mu      sync.Mutex
	isTaken bool
	waiting group
}

// Acquire waits for the client's turn. Unless it fails, the caller must call [Queue.Release].
func (q *Queue) Acquire(ctx context.Context, client netip.Addr) error {
	r := &request{path: pathOf(client), outcome: make(chan error, 1)}
	q.enqueue(r)
	select {
	case err := <-r.outcome:
		return err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case err := <-r.outcome: // It was decided meanwhile.
		return err
	default:
		q.waiting.remove(r, r.path)
		return ctx.Err()
	}
}

func (q *Queue) enqueue(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.isTaken {
		q.isTaken = true
		r.outcome <- nil
		return
	}
	q.waiting.add(r, r.path)
	if len(q.waiting.requests) > maxWaiting {
		q.decide(q.waiting.lastOfLargest(), ErrFull)
	}
}

// Release ends a turn.
func (q *Queue) Release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting.requests) == 0 {
		q.isTaken = false
		return
	}
	q.decide(q.waiting.next(), nil)
}

func (q *Queue) decide(r *request, outcome error) {
	q.waiting.remove(r, r.path)
	r.outcome <- outcome
}

type request struct {
	// path has the prefixes of the groups that it is in, the widest first.
	path    []netip.Prefix
	outcome chan error
}

// pathOf puts all clients that have no IP address, as on a Unix socket, into one group.
func pathOf(client netip.Addr) []netip.Prefix {
	client = client.Unmap()
	bits := networkBitsIPv6
	if client.Is4() {
		bits = networkBitsIPv4
	}
	network := netip.PrefixFrom(client, bits).Masked()
	return []netip.Prefix{network, netip.PrefixFrom(client, client.BitLen())}
}

// group has the waiting requests of all clients, of a network, or of an address.
type group struct {
	prefix netip.Prefix
	// requests is in the order of arrival, and subgroups in that of their next turns.
	requests  []*request
	subgroups []*group
}

func (g *group) indexOf(prefix netip.Prefix) int {
	return slices.IndexFunc(g.subgroups, func(subgroup *group) bool { return subgroup.prefix == prefix })
}

func (g *group) add(r *request, path []netip.Prefix) {
	g.requests = append(g.requests, r)
	if len(path) == 0 {
		return
	}
	i := g.indexOf(path[0])
	if i < 0 {
		i = len(g.subgroups)
		g.subgroups = append(g.subgroups, &group{prefix: path[0]})
	}
	g.subgroups[i].add(r, path[1:])
}

func (g *group) remove(r *request, path []netip.Prefix) {
	g.requests = slices.DeleteFunc(g.requests, func(other *request) bool { return other == r })
	if len(path) == 0 {
		return
	}
	i := g.indexOf(path[0])
	g.subgroups[i].remove(r, path[1:])
	if len(g.subgroups[i].requests) == 0 {
		g.subgroups = slices.Delete(g.subgroups, i, i+1)
	}
}

// next returns the request whose turn it is, and moves its groups to the back.
func (g *group) next() *request {
	if len(g.subgroups) == 0 {
		return g.requests[0]
	}
	first := g.subgroups[0]
	g.subgroups = append(slices.Delete(g.subgroups, 0, 1), first)
	return first.next()
}

func (g *group) lastOfLargest() *request {
	if len(g.subgroups) == 0 {
		return g.requests[len(g.requests)-1]
	}
	largest := slices.MaxFunc(g.subgroups, func(a, b *group) int { return cmp.Compare(len(a.requests), len(b.requests)) })
	return largest.lastOfLargest()
}
