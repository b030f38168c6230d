package disk

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"container_exporter/internal/background"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/faults"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

const (
	// listingInterval is how often a store is listed. Once the use of its file system has changed by
	// noticeableChange, as after a pull or a prune, the next listing comes sooner.
	listingInterval  = 5 * time.Minute
	noticeableChange = 32 << 20
	listingTimeout   = 30 * time.Second
)

// lister is a [store.Lister].
type lister interface {
	List(context.Context, *node.Snapshot) ([]store.Item, error)
}

// followedStore is a runtime's store, and its last listing. Only the monitor's refresh uses it.
type followedStore struct {
	node.Store
	lister  lister
	foundAt time.Time
	listing background.Measurement[*listing]
	// root is nil until it is found. usedAtListing is what its file system held when the last listing began.
	root          *Directory
	usedAtListing uint64

	// holdings is by path. It is of the listing of listedAt, which is zero before the first.
	holdings map[string]holding
	listedAt time.Time
	isHidden bool
	// lacksLayers is true if its layers cannot be measured.
	lacksLayers bool
}

type listing struct {
	// items is released once the store has them as holdings.
	items []store.Item
	at    time.Time
	// isHidden is true if we do not have the host's directory, as in a container behind a socket's proxy. Nothing is then missed.
	isHidden bool
}

// followStores has the stores listed when that is due, and tells whether any has other holdings than before.
func (m *Monitor) followStores(view *node.Snapshot) (changed bool) {
	known := m.stores
	m.stores = nil
	for _, found := range view.Stores() {
		var s *followedStore
		if i := slices.IndexFunc(known, func(earlier *followedStore) bool { return earlier.Store == found }); i >= 0 {
			s = known[i]
		} else {
			s = &followedStore{Store: found, lister: m.newLister(found), foundAt: time.Now()}
		}
		m.stores = append(m.stores, s)
		m.listIfDue(s, view)
		if last := s.listing.Last(); last.IsKnown && !last.Value.at.Equal(s.listedAt) && m.locate(s, last.Value.items) {
			s.listedAt = last.Value.at
			s.isHidden = last.Value.isHidden
			last.Value.items = nil
			changed = true
		}
	}
	return changed
}

func (m *Monitor) listIfDue(s *followedStore, view *node.Snapshot) {
	var used uint64
	if s.root != nil && s.root.Filesystem.Usage() != nil {
		used = s.root.Filesystem.Usage().Used
	}
	if s.usedAtListing == 0 { // The first listing came before the first statfs.
		s.usedAtListing = used
	}
	before := s.listing.Last()
	interval := listingInterval
	if !before.IsKnown || max(used, s.usedAtListing)-min(used, s.usedAtListing) >= noticeableChange {
		interval = background.MinInterval
	}
	if !s.listing.Due(time.Now(), interval) {
		return
	}
	s.usedAtListing = used
	// What was listed stays if a listing fails: a runtime that is down has an alert of its own.
	latest := before.Value
	list := func(ctx context.Context) (done bool) {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		if _, err := host.UID(0).Stat(m.paths.Rootfs, s.Root); errors.Is(err, fs.ErrNotExist) {
			latest = &listing{at: time.Now(), isHidden: true}
			return true
		}
		items, err := s.lister.List(ctx, view)
		if m.reportListing(err); err == nil {
			latest = &listing{items: items, at: time.Now()}
		}
		return true
	}
	// Its rest keeps it within its share of the time, so it need not wait behind the walks.
	work := background.Work{Queue: s.Root, IsExempt: true, Step: list}
	s.listing.MeasureInSteps(m.walks, work, func() (*listing, bool) { return latest, latest != nil })
}

func (m *Monitor) reportListing(err error) {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
	case errors.Is(err, store.ErrTooLarge):
		m.faults.Record(faults.Limit, "A runtime's images and volumes cannot be accounted for", err)
	default:
		m.faults.Record(faults.OfRead(err), "Cannot list a runtime's images and volumes", err)
	}
}

// locate finds the file systems of a store's new items. It is false if one hangs, and must then be called again.
func (m *Monitor) locate(s *followedStore, items []store.Item) (isComplete bool) {
	isComplete = true
	found := map[string]*Directory{}
	find := func(path string) *Directory {
		if found[path] == nil {
			d, _, err := m.onHost(tree{dir: path})
			m.report(err)
			isComplete = isComplete && (err == nil || errors.Is(err, fs.ErrNotExist))
			found[path] = d
		}
		return found[path]
	}
	if s.root == nil {
		s.root = find(s.Root)
	}
	next := make(map[string]holding, len(items))
	for _, item := range items {
		h := holding{Purpose: Purpose{Runtime: s.Runtime, Kind: item.Kind, InUse: item.InUse}, name: item.Name}
		switch earlier := s.holdings[item.Path]; {
		case item == store.UnmeasurableLayers:
		case item.Size.IsKnown():
			h.dir = find(filepath.Dir(item.Path))
			h.file = item.Path
			h.size = item.Size
		case earlier.dir != nil && earlier.file == "" && earlier.Kind == item.Kind:
			h.dir = earlier.dir.asItem(item)
		default:
			h.dir = find(item.Path).asItem(item)
		}
		if h.dir != nil {
			next[item.Path] = h
		}
	}
	if isComplete {
		s.holdings = next
		s.lacksLayers = slices.Contains(items, store.UnmeasurableLayers)
	}
	return isComplete
}

// asItem returns a copy that is walked as often as the item needs. d may be nil.
func (d *Directory) asItem(item store.Item) *Directory {
	if d == nil {
		return nil
	}
	next := *d
	next.isFixed = item.IsFixed || item.Kind == store.Layers && !item.InUse
	switch {
	case item.InUse && !next.isFixed:
		next.idleSince = time.Time{}
	case d.idleSince.IsZero(), next.isFixed && !d.isFixed:
		next.idleSince = time.Now()
	}
	return &next
}

// directories yields all that the store has found.
func (s *followedStore) directories(yield func(*Directory) bool) {
	if s.root != nil && !yield(s.root) {
		return
	}
	for _, h := range s.holdings {
		if !yield(h.dir) {
			return
		}
	}
}
