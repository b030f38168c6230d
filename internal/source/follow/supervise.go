package follow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"container_exporter/internal/node"
)

const (
	// The pause before a further try doubles from firstReconnect, as a runtime often only restarts, to
	// longestReconnect, so that names come soon after it is back.
	firstReconnect   = 100 * time.Millisecond
	longestReconnect = 2 * time.Second
	// longestUserReconnect is for a user's runtime, which is down whenever the user is logged out.
	longestUserReconnect = 30 * time.Second
	// pingInterval, with [CallTimeout], has a frozen runtime count as down within 20 s.
	pingInterval = 10 * time.Second
	// listInterval is how often a runtime lists again while somebody scrapes. It is under the 30 s in
	// which a lost event is to be mended.
	listInterval = 25 * time.Second
	// minListInterval limits how often doubts can cause a listing.
	minListInterval = time.Second
)

// Supervise keeps a runtime connected and its listing current, until ctx ends.
func Supervise(ctx context.Context, feed *node.Feed, source Source) {
	Reconnect(ctx, feed, func(ctx context.Context, send node.Sink) error {
		return source(ctx, send, func(ctx context.Context, link Link) error { return attend(ctx, feed, link) })
	})
}

// Reconnect calls connect again whenever it fails, and tells the node why, until ctx ends.
func Reconnect(ctx context.Context, feed *node.Feed, connect func(context.Context, node.Sink) error) {
	longest := longestReconnect
	if feed.Endpoint().User != "" {
		longest = longestUserReconnect
	}
	for pause := firstReconnect; ; pause = min(2*pause, longest) {
		began := time.Now()
		feed.BeginListing()
		err := connect(ctx, feed.Send)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, ErrOtherRuntime) {
			feed.Ignore(err)
			return
		}
		feed.Send(node.Failed{Err: err})
		if time.Since(began) > longestReconnect {
			pause = firstReconnect
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-feed.Asked():
		}
	}
}

// attend pings a connection and has it list again, until either fails or ctx ends.
func attend(ctx context.Context, feed *node.Feed, link Link) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var running sync.WaitGroup
	running.Go(func() { stop(keepPinging(ctx, feed, link)) })
	running.Go(func() { stop(keepListing(ctx, feed, link)) })
	running.Wait()
	return context.Cause(ctx)
}

func keepPinging(ctx context.Context, feed *node.Feed, link Link) error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if !feed.Endpoint().Up { // The listing has its own deadline.
			continue
		}
		if err := ping(ctx, link); err != nil {
			return err
		}
	}
}

func ping(ctx context.Context, link Link) error {
	deadline := time.Now().Add(CallTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := link.Ping(ctx)
	switch {
	case err == nil:
		return nil
	case !time.Now().Before(deadline):
		return fmt.Errorf("no answer in %s: %w", CallTimeout, context.DeadlineExceeded)
	}
	return fmt.Errorf("pinging: %w", err)
}

func keepListing(ctx context.Context, feed *node.Feed, link Link) error {
	for {
		var due <-chan time.Time
		wait, isWanted := untilListing(feed)
		switch {
		case isWanted && wait <= 0:
			if err := link.Relist(ctx, feed.BeginListing()); err != nil {
				return fmt.Errorf("listing again: %w", err)
			}
			continue
		case isWanted:
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-feed.Asked():
		case <-due:
		}
	}
}

func untilListing(feed *node.Feed) (wait time.Duration, isWanted bool) {
	demand, listedAt := feed.Demand()
	interval := listInterval
	if demand == node.Urgent {
		interval = minListInterval
	}
	return interval - time.Since(listedAt), demand != node.NoDemand && feed.Endpoint().Up
}
