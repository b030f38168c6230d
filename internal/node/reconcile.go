package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// listInterval is how often a source lists again while somebody scrapes.
	listInterval = 25 * time.Second
	// minListInterval limits how often doubts can cause a listing.
	minListInterval = time.Second
)

// listings says when a source is due for another listing. The inventory's lock guards it.
type listings struct {
	reconciles bool
	// cgroupRoot is a [Rootless] source's.
	cgroupRoot string
	// listedAt is when the last complete listing began.
	connectedAt, listedAt time.Time
	// wanted is true if somebody has scraped since, and urgent if a doubt has come.
	wanted, urgent bool
	doubted        []Key
}

// KeepFresh has each source list again when that is due. Call it for each scrape: while nobody
// does, the sources only follow events.
func (inv *Inventory) KeepFresh() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, f := range inv.feeds {
		if !f.wanted && f.endpoint.Up {
			f.wanted = true
			signal(f.wake)
		}
	}
}

// Doubt has a container's runtime asked again at once, because the kernel contradicts its record.
func (inv *Inventory) Doubt(key Key) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, f := range inv.feeds {
		if f.containers[key] != nil && f.reconciles && !slices.Contains(f.doubted, key) {
			f.urgent, f.doubted = true, append(f.doubted, key)
			signal(f.wake)
		}
	}
}

// NoteNameless has every runtime asked again at once, because a container's cgroup has no name.
func (inv *Inventory) NoteNameless() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, f := range inv.feeds {
		if f.reconciles {
			f.urgent = true
			signal(f.wake)
		}
	}
	signal(inv.nameless)
}

// Nameless is signalled by [Inventory.NoteNameless], for the one who searches for further runtimes.
func (inv *Inventory) Nameless() <-chan struct{} { return inv.nameless }

// AskedSince tells whether each runtime that may know a cgroup has given a listing that began after t.
func (inv *Inventory) AskedSince(t time.Time, cgroup string) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return !slices.ContainsFunc(inv.feeds, func(f *feed) bool {
		e := f.endpoint
		// A user's slow runtime must not hold back the cgroups of others.
		isForeign := e.User != "" && !strings.HasPrefix(cgroup, f.cgroupRoot+"/")
		return e.mayAnswer() && !isForeign && (!e.Up || f.reconciles && f.listedAt.Before(t))
	})
}

func (f *feed) keepReconciling(ctx context.Context, source Reconciler) error {
	for {
		var due <-chan time.Time
		switch wait, ok := f.untilListing(); {
		case ok && wait <= 0:
			if err := f.reconcile(ctx, source); err != nil {
				return fmt.Errorf("listing again: %w", err)
			}
			continue
		case ok:
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-f.wake:
		case <-due:
		}
	}
}

// untilListing returns false if no listing is wanted.
func (f *feed) untilListing() (time.Duration, bool) {
	f.inv.mu.Lock()
	defer f.inv.mu.Unlock()
	interval := listInterval
	if f.urgent {
		interval = minListInterval
	}
	return interval - time.Since(f.listedAt), f.endpoint.Up && (f.wanted || f.urgent)
}

func (f *feed) reconcile(ctx context.Context, source Reconciler) error {
	f.inv.mu.Lock()
	began, doubted := time.Now(), f.doubted
	f.wanted, f.urgent, f.doubted = false, false, nil
	f.inv.mu.Unlock()
	if err := source.Reconcile(ctx, doubted); err != nil {
		return err
	}
	f.inv.mu.Lock()
	defer f.inv.mu.Unlock()
	f.listedAt = began
	return nil
}

// signal never blocks: the channel has room for one signal.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
