// Package store lists what a runtime keeps on disk, and whether it is in use. It measures nothing.
package store

import (
	"context"
	"errors"
	"fmt"

	"container_exporter/cgroupfs"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// Kind is what a runtime keeps something for. It is the value of the label "kind".
type Kind string

// The kinds. Layers are containers' writable ones.
const (
	Images     Kind = "images"
	BuildCache Kind = "build_cache"
	Volumes    Kind = "volumes"
	Layers     Kind = "layers"
	Logs       Kind = "logs"
)

// Item is a directory or a file of a store. No item is inside another.
type Item struct {
	Kind Kind
	// InUse is true of an image or a volume that a container has, running or not, and of a running container's layer.
	InUse bool
	// Name is set for a volume.
	Name string
	// Path is the host's. It is walked, unless Size is known.
	// containerd does not tell the directory of a committed snapshot. Such an item has a Size, and a Path
	// that is its own and does not exist, in the directory that has the real one.
	Path string
	Size cgroupfs.Value
	// IsFixed is true if its files do not change, so that it is walked only once.
	IsFixed bool
}

// UnmeasurableLayers stands in a listing for layers that no walk can measure, such as those of btrfs and ZFS.
var UnmeasurableLayers = Item{Kind: Layers}

// IsOfLayers is true of the kinds that [UnmeasurableLayers] leaves unknown.
func (k Kind) IsOfLayers() bool { return k == Images || k == BuildCache || k == Layers }

// MaxItems bounds the memory that one store takes.
const MaxItems = 50_000

// ErrTooLarge is wrapped by the error of a store with over [MaxItems].
var ErrTooLarge = errors.New("past a limit")

// Lister lists one store, one call at a time. Keep it between listings: a new one asks containerd about each snapshot.
type Lister struct {
	store     node.Store
	paths     host.Paths
	snapshots snapshotPlaces
}

// NewLister reads nothing yet.
func NewLister(s node.Store, paths host.Paths) *Lister { return &Lister{store: s, paths: paths} }

// List returns the store's items. view tells which containers run. It may block on a disk or on the runtime, until ctx ends.
func (l *Lister) List(ctx context.Context, view *node.Snapshot) ([]Item, error) {
	var items []Item
	var err error
	switch l.store.Runtime { //nolint:exhaustive // The others have no store.
	case node.Docker:
		items, err = l.listDocker(ctx, view)
	case node.Containerd:
		items, err = l.listContainerd(ctx, view)
	case node.Podman, node.CRIO:
		items, err = listContainersStorage(ctx, l.store, l.paths, view)
	}
	if len(items) > MaxItems {
		return nil, fmt.Errorf("%w: %s has over %d layers, blobs and volumes", ErrTooLarge, l.store.Root, MaxItems)
	}
	return items, err
}
