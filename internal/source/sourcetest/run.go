package sourcetest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
)

// Run is a source that feeds a node. It reconnects at once, and nothing pings it or has it list
// again, unless the test does.
type Run struct {
	node *node.Node
	feed *node.Feed
	// listings counts the connections, each of which lists, and the calls of Reconcile.
	listings atomic.Int64
	// isListed is true once the present connection has given its listing.
	isListed atomic.Bool
	// calls takes work for the present connection.
	calls chan func(context.Context, follow.Link)

	// mu is held while the node takes events, so that a test never sees one that the node has yet to show.
	mu     sync.Mutex
	events []node.Event
}

// Follow starts a source, and returns when it has listed.
func Follow(t T, runtime node.Runtime, source follow.Source) *Run {
	t.Helper()
	r := &Run{node: node.New(node.Config{Logger: slog.New(slog.DiscardHandler)}), calls: make(chan func(context.Context, follow.Link))}
	r.feed = r.node.AddFeed(node.Endpoint{Runtime: runtime, Address: "fake"})
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		following.Wait()
	})
	following.Go(func() {
		for ctx.Err() == nil {
			r.listings.Add(1)
			_ = source(ctx, r.send, r.attend)
			r.isListed.Store(false)
		}
	})
	listing, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	r.node.Settle(listing)
	if listing.Err() != nil {
		t.Fatal("the source gave no listing")
	}
	return r
}

func (r *Run) send(events ...node.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, events...)
	if slices.Contains(events, node.Event(node.Listed{})) {
		r.isListed.Store(true)
	}
	r.feed.Send(events...)
}

func (r *Run) attend(ctx context.Context, link follow.Link) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case call := <-r.calls:
			call(ctx, link)
		}
	}
}

// call runs on the present connection, or on the next.
func (r *Run) call(work func(context.Context, follow.Link) error) error {
	result := make(chan error, 1)
	select {
	case r.calls <- func(ctx context.Context, link follow.Link) { result <- work(ctx, link) }:
		return <-result
	case <-time.After(timeout):
		return errors.New("the source does not connect")
	}
}

// Reconcile has the source list again, as a scrape does, and read the doubted containers. It fails while the source reconnects.
func (r *Run) Reconcile(doubted ...node.Key) error {
	return r.call(func(ctx context.Context, link follow.Link) error {
		if !r.isListed.Load() {
			return errors.New("the source has yet to list")
		}
		r.listings.Add(1)
		return link.Relist(ctx, doubted)
	})
}

// ListAgain completes exactly one Reconcile, as soon as the source is connected.
func (r *Run) ListAgain(t T) {
	t.Helper()
	Eventually(t, func() error { return r.Reconcile() })
}

// CheckPing checks that a ping is answered, and fails once its time is up. Only so is a hung runtime noticed.
func (r *Run) CheckPing(t T) {
	t.Helper()
	err := r.call(func(ctx context.Context, link follow.Link) error {
		if err := link.Ping(ctx); err != nil {
			return err
		}
		late, cancel := context.WithDeadline(ctx, time.Now())
		defer cancel()
		if link.Ping(late) == nil {
			return errors.New("a ping with no answer succeeds")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Endpoint returns the state of the source.
func (r *Run) Endpoint() node.Endpoint { return r.feed.Endpoint() }

// Snapshot returns the node's.
func (r *Run) Snapshot() *node.Snapshot { return r.node.Snapshot() }

// Events returns all that the source has sent, in order.
func (r *Run) Events() []node.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}
