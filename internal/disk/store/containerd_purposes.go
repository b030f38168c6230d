package store

import (
	"strings"

	"container_exporter/internal/source/containerd"
)

// holdings is what one of containerd's namespaces has.
type holdings struct {
	images    []containerd.StoredImage
	blobs     map[string]containerd.StoredBlob
	snapshots map[containerd.Snapshot]containerd.StoredSnapshot
}

// purposes has the kind and the use of what an image or a container holds. Only a lease can hold the rest.
type purposes struct {
	blobs     map[string]Item
	snapshots map[containerd.Snapshot]Item
}

func (p purposes) ofBlob(digest string) Item {
	if item, ok := p.blobs[digest]; ok {
		return item
	}
	return Item{Kind: BuildCache}
}

func (p purposes) ofSnapshot(snapshot containerd.Snapshot) Item {
	if item, ok := p.snapshots[snapshot]; ok {
		return item
	}
	return Item{Kind: BuildCache}
}

// purposes finds a container's image by the snapshot that it is on. Its record has only a tag, which may
// have moved, and a stopped container of Docker's has no record.
func (h holdings) purposes(runs runsFunc) purposes {
	p := purposes{blobs: map[string]Item{}, snapshots: map[containerd.Snapshot]Item{}}
	isBase := map[containerd.Snapshot]bool{}
	for snapshot, stored := range h.snapshots {
		switch {
		case !stored.IsActive, buildKitID.MatchString(snapshot.Key):
		case strings.HasPrefix(snapshot.Key, "extract-"): // An image is being unpacked.
			h.markImageLayers(p, snapshot, true)
		default:
			base := h.markContainerLayers(p, snapshot, runs(snapshot.Namespace, snapshot.Key))
			isBase[base] = true
			h.markImageLayers(p, base, true)
		}
	}
	for _, image := range h.images {
		blobs := map[string]bool{}
		tops := h.follow(image.Target, blobs)
		inUse := image.IsPinned
		for _, top := range tops {
			inUse = inUse || isBase[top]
		}
		for digest := range blobs {
			p.blobs[digest] = Item{Kind: Images, InUse: inUse || p.blobs[digest].InUse}
		}
		for _, top := range tops {
			h.markImageLayers(p, top, inUse)
		}
	}
	return p
}

// markContainerLayers marks a container's snapshot, and those between it and its image: Docker's init layer,
// or a copy with other owners. It returns the image's top layer, whose key is a chain id.
func (h holdings) markContainerLayers(p purposes, snapshot containerd.Snapshot, runs bool) containerd.Snapshot {
	for snapshot.Key != "" && !isChainID(snapshot.Key) {
		p.snapshots[snapshot] = Item{Kind: Layers, InUse: runs || p.snapshots[snapshot].InUse}
		snapshot.Key = h.snapshots[snapshot].Parent
	}
	return snapshot
}

func isChainID(key string) bool {
	return strings.HasPrefix(key, "sha256:") && !strings.Contains(key, "-")
}

// markImageLayers marks a snapshot and all below it.
func (h holdings) markImageLayers(p purposes, snapshot containerd.Snapshot, inUse bool) {
	for snapshot.Key != "" {
		p.snapshots[snapshot] = Item{Kind: Images, InUse: inUse || p.snapshots[snapshot].InUse}
		snapshot.Key = h.snapshots[snapshot].Parent
	}
}

// follow adds a blob and all that it refers to, and returns the snapshots that they refer to.
func (h holdings) follow(digest string, seen map[string]bool) (tops []containerd.Snapshot) {
	if seen[digest] {
		return nil
	}
	seen[digest] = true
	tops = append(tops, h.blobs[digest].Snapshots...)
	for _, child := range h.blobs[digest].Blobs {
		tops = append(tops, h.follow(child, seen)...)
	}
	return tops
}
