package store

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"container_exporter/cgroupfs"
	"container_exporter/internal/node"
	"container_exporter/internal/source/containerd"
	"container_exporter/internal/source/follow"
)

func (l *Lister) listContainerd(ctx context.Context, view *node.Snapshot) ([]Item, error) {
	listing, err := l.openContainerd(ctx, l.store.Address)
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	namespaces, err := listing.Namespaces(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing containerd's namespaces: %w", err)
	}
	namespaces = slices.DeleteFunc(namespaces, func(namespace string) bool { return !l.accountsFor(namespace, view) })
	running := map[node.Key]bool{}
	for _, c := range view.Containers() {
		if c.State == node.Running {
			running[c.Key()] = true
		}
	}
	items, err := listing.items(ctx, namespaces, func(namespace, id string) bool {
		return running[node.Key{Runtime: node.Containerd, Namespace: namespace, ID: id}]
	})
	if err != nil {
		return nil, err
	}
	volumes, err := l.nerdctlVolumes(ctx, listing.Store, namespaces)
	if err != nil {
		return nil, err
	}
	return append(items, volumes...), nil
}

// accountsFor tells whether a namespace is followed, and is not Docker's.
func (l *Lister) accountsFor(namespace string, view *node.Snapshot) bool {
	dockers := dockerNamespaces(node.DockerNamespace)
	for _, other := range view.Stores() {
		if other.Namespace != "" {
			dockers = append(dockers, dockerNamespaces(other.Namespace)...)
		}
	}
	isFollowed := l.store.Followed == "" || slices.Contains(strings.Split(l.store.Followed, ","), namespace)
	return isFollowed && !slices.Contains(dockers, namespace)
}

// containerdListing is one listing of what a containerd keeps.
type containerdListing struct {
	*containerd.Store
	dirs   containerd.Directories
	places *snapshotPlaces
}

func (l *Lister) openContainerd(ctx context.Context, address string) (*containerdListing, error) {
	store, err := containerd.OpenStore(ctx, follow.Socket{Runtime: node.Containerd, Address: address, Rootfs: l.paths.Rootfs})
	if err != nil {
		return nil, fmt.Errorf("connecting to the containerd that has the images: %w", err)
	}
	dirs, err := store.Directories(ctx)
	if err != nil {
		store.Close()
		return nil, fmt.Errorf("asking containerd for its directories: %w", err)
	}
	return &containerdListing{Store: store, dirs: dirs, places: &l.snapshots}, nil
}

// runsFunc tells whether a container runs. Its id is the key of its snapshot.
type runsFunc func(namespace, id string) bool

// items returns the blobs and snapshots of some namespaces.
func (c *containerdListing) items(ctx context.Context, namespaces []string, runs runsFunc) ([]Item, error) {
	all, err := c.read(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	var items []Item
	hasUnmeasurable := false
	blobs := map[string]Item{}
	for _, held := range all {
		purposes := held.purposes(runs)
		for digest, blob := range held.blobs {
			item := purposes.ofBlob(digest)
			item.Path = path.Join(c.dirs.Content, "blobs", strings.Replace(digest, ":", "/", 1))
			item.Size = cgroupfs.Known(blob.Size)
			if other, isShared := blobs[digest]; !isShared || other.Kind != Images || item.InUse {
				blobs[digest] = item
			}
		}
		for snapshot, stored := range held.snapshots {
			// A running container's layer is measured with the container. To find it here would take a call.
			if snapshot.Snapshotter == overlaySnapshotter && runs(snapshot.Namespace, snapshot.Key) {
				continue
			}
			place, err := c.places.find(ctx, c.Store, c.dirs, snapshot, stored)
			if err != nil {
				return nil, fmt.Errorf("asking containerd about the snapshot %s: %w", snapshot.Key, err)
			}
			item := purposes.ofSnapshot(snapshot)
			item.Path = place.path
			item.Size = place.size
			switch {
			case !slices.Contains(plainSnapshotters, snapshot.Snapshotter):
				hasUnmeasurable = true
			case item.Path != "":
				items = append(items, item)
			}
		}
	}
	c.places.forgetOthers()
	if hasUnmeasurable {
		items = append(items, UnmeasurableLayers)
	}
	for _, item := range blobs {
		items = append(items, item)
	}
	return items, nil
}

// read asks for the images last, so that one that arrives meanwhile does not pass for a build cache.
func (c *containerdListing) read(ctx context.Context, namespaces []string) (all []holdings, err error) {
	for _, namespace := range namespaces {
		var held holdings
		held.snapshots, err = c.Snapshots(ctx, namespace, c.dirs)
		if err == nil {
			held.blobs, err = c.Blobs(ctx, namespace)
		}
		if err == nil {
			held.images, err = c.Images(ctx, namespace)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the images of containerd's namespace %s: %w", namespace, err)
		}
		all = append(all, held)
	}
	return all, nil
}
