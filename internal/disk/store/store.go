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
	Path string
	Size cgroupfs.Value
	// IsFixed is true if its files do not change, so that it is walked only once.
	IsFixed bool
}

// MaxItems bounds the memory that one store takes.
const MaxItems = 50_000

// ErrTooLarge is wrapped by the error of a store with over [MaxItems].
var ErrTooLarge = errors.New("past a limit")

// List returns the items of a store. view tells which containers run. It may block on a disk or on the runtime, until ctx ends.
func List(ctx context.Context, s node.Store, paths host.Paths, view *node.Snapshot) ([]Item, error) {
	var items []Item
	var err error
	switch s.Runtime { //nolint:exhaustive // The others have no store.
	case node.Docker:
		items, err = listDocker(ctx, s, paths, view)
	case node.Containerd:
		items, err = listContainerd(ctx, s, paths, view)
	case node.Podman, node.CRIO:
		items, err = listContainersStorage(ctx, s, paths, view)
	}
	if len(items) > MaxItems {
		return nil, fmt.Errorf("%w: %s has over %d layers, blobs and volumes", ErrTooLarge, s.Root, MaxItems)
	}
	return items, err
}
