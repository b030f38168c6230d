package store

import (
	"context"
	"net/url"
	"path"
	"slices"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/source/containerd"
)

const overlaySnapshotter = "overlayfs"

// plainSnapshotters keep each snapshot as a directory that shares no blocks with another.
var plainSnapshotters = []string{overlaySnapshotter, "native"}

// snapshotPlaces remembers each snapshot's directory or size, which takes a call and never changes.
type snapshotPlaces struct {
	known map[containerd.Snapshot]*snapshotPlace
}

type snapshotPlace struct {
	// path is empty for a snapshot that cannot be measured.
	path string
	size cgroupfs.Value
	// createdAt tells it from an earlier one with the same key.
	createdAt time.Time
	isListed  bool
}

// snapshotTeller is a [containerd.Store].
type snapshotTeller interface {
	ActiveDir(ctx context.Context, snapshot containerd.Snapshot) (string, error)
	CommittedSize(ctx context.Context, snapshot containerd.Snapshot) (uint64, error)
}

func (p *snapshotPlaces) find(
	ctx context.Context, teller snapshotTeller, dirs containerd.Directories, snapshot containerd.Snapshot, stored containerd.StoredSnapshot,
) (snapshotPlace, error) {
	root := dirs.Snapshotters[snapshot.Snapshotter]
	if root == "" || !slices.Contains(plainSnapshotters, snapshot.Snapshotter) {
		return snapshotPlace{}, nil
	}
	if known := p.known[snapshot]; known != nil && known.createdAt.Equal(stored.CreatedAt) {
		known.isListed = true
		return *known, nil
	}
	place := snapshotPlace{createdAt: stored.CreatedAt, isListed: true}
	if stored.IsActive {
		dir, err := teller.ActiveDir(ctx, snapshot)
		if err != nil || dir == "" {
			return snapshotPlace{}, err
		}
		place.path = dir
	} else {
		size, err := teller.CommittedSize(ctx, snapshot)
		if err != nil {
			return snapshotPlace{}, err
		}
		place.path = path.Join(root, "snapshots", url.PathEscape(snapshot.Namespace+"/"+snapshot.Key))
		place.size = cgroupfs.Known(size)
	}
	if p.known == nil {
		p.known = map[containerd.Snapshot]*snapshotPlace{}
	}
	p.known[snapshot] = &place
	return place, nil
}

// forgetOthers ends a listing, and keeps only what that has asked for.
func (p *snapshotPlaces) forgetOthers() {
	for snapshot, place := range p.known {
		if !place.isListed {
			delete(p.known, snapshot)
		}
		place.isListed = false
	}
}
