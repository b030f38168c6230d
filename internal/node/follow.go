package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"
)

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 2 * time.Second
	// longestUserRetry is for a user's runtime, which is down whenever the user is logged out.
	longestUserRetry = 30 * time.Second
	pingInterval     = 10 * time.Second
	pingTimeout      = 10 * time.Second
)

// Follow keeps the source connected, in the background, until ctx ends. While its
// runtime is down, the containers that it last told of keep their names.
func (inv *Inventory) Follow(ctx context.Context, runtime Runtime, address string, source Source) {
	endpoint, state, longest := Endpoint{Runtime: runtime, Address: address}, listings{}, longestRetry
	_, state.reconciles = source.(Reconciler)
	if rootless, ok := source.(Rootless); ok {
		endpoint.User, state.cgroupRoot = rootless.User()
	}
	if endpoint.User != "" {
		longest = longestUserRetry
	}
	f := inv.addFeed(endpoint, state)
	inv.following.Go(func() {
		defer f.settle()
		for delay := firstRetry; ; delay = min(2*delay, longest) {
			began := time.Now()
			err := f.connect(ctx, source)
			if ctx.Err() != nil {
				return
			}
			if errors.Is(err, ErrOtherRuntime) {
				f.remove(err)
				return
			}
			f.fail(err)
			if time.Since(began) > longestRetry {
				delay = firstRetry
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay):
			case <-f.wake:
			}
		}
	})
}

// Settle returns when every source has listed or failed once, or when ctx ends.
func (inv *Inventory) Settle(ctx context.Context) {
	inv.mu.Lock()
	feeds := inv.feeds
	inv.mu.Unlock()
	for _, f := range feeds {
		select {
		case <-f.settled:
		case <-ctx.Done():
		}
	}
}

// Wait returns when the contexts given to Follow have ended and the sources have stopped.
func (inv *Inventory) Wait() { inv.following.Wait() }

// connect runs one connection and returns why it ended.
func (f *feed) connect(ctx context.Context, source Source) error {
	ctx, cancel := context.WithCancelCause(ctx)
	f.inv.mu.Lock()
	f.connectedAt = time.Now()
	f.inv.mu.Unlock()
	var checking sync.WaitGroup
	if pinger, ok := source.(Pinger); ok {
		checking.Go(func() { cancel(f.keepPinging(ctx, pinger)) })
	}
	if reconciler, ok := source.(Reconciler); ok {
		checking.Go(func() { cancel(f.keepReconciling(ctx, reconciler)) })
	}
	err := source.Follow(ctx, f)
	if err == nil {
		err = errors.New("the connection was closed")
	}
	cancel(err) // A failed ping or listing came first, and stays the cause.
	checking.Wait()
	return context.Cause(ctx)
}

func (f *feed) keepPinging(ctx context.Context, pinger Pinger) error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if !f.isUp() {
			continue
		}
		if err := ping(ctx, pinger); err != nil {
			return err
		}
	}
}

func ping(ctx context.Context, pinger Pinger) error {
	deadline := time.Now().Add(pingTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := pinger.Ping(ctx)
	if err != nil && !time.Now().Before(deadline) {
		return fmt.Errorf("no answer in %s: %w", pingTimeout, context.DeadlineExceeded)
	}
	return err
}

func (f *feed) isUp() bool {
	f.inv.mu.Lock()
	defer f.inv.mu.Unlock()
	return f.endpoint.Up
}

func causeOf(err error) Cause {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return Permission
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	default:
		return Unavailable
	}
}
