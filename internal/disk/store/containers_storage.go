package store

import (
	"context"
	"path"
	"slices"
	"strings"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// containersStorage is a store of Podman's or CRI-O's, during one listing.
type containersStorage struct {
	node.Store
	dataDir
	// known has root's containers of both runtimes, by id.
	known map[string]*node.Container
	// sharesWith is the other runtime, if that has the same store.
	sharesWith node.Runtime
}

func listContainersStorage(ctx context.Context, s node.Store, paths host.Paths, view *node.Snapshot) ([]Item, error) {
	root, err := openDataDir(paths, s.Root)
	if err != nil {
		return nil, err
	}
	store := containersStorage{Store: s, dataDir: root, known: map[string]*node.Container{}}
	for _, c := range view.Containers() {
		if c.UID == 0 && usesContainersStorage(c.Runtime) {
			store.known[c.ID] = c
		}
	}
	for _, other := range view.Stores() {
		if other.Root == s.Root && other.Runtime != s.Runtime && usesContainersStorage(other.Runtime) {
			store.sharesWith = other.Runtime
		}
	}
	return store.list(ctx)
}

func usesContainersStorage(r node.Runtime) bool { return r == node.Podman || r == node.CRIO }

// list reads what can be unused before the containers, so that nothing seems unused whose container is new.
func (s *containersStorage) list(ctx context.Context) ([]Item, error) {
	dirs, err := s.subdirs()
	if err != nil {
		return nil, err
	}
	volumes, err := s.volumeNames()
	if err != nil {
		return nil, err
	}
	var items []Item
	var containers []storedContainer
	for _, dir := range dirs {
		driver, isDriver := strings.CutSuffix(dir, "-containers")
		if !isDriver {
			continue
		}
		contents, err := s.readDriver(ctx, driver)
		if err != nil {
			return nil, err
		}
		if !hasSeparateLayers(driver) {
			items = append(items, UnmeasurableLayers)
		}
		items = append(items, s.imageItems(contents)...)
		items = append(items, s.containerItems(contents)...)
		containers = append(containers, contents.containers...)
	}
	items = append(items, s.volumeItems(ctx, volumes, containers)...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return items, nil
}

// imageItems leaves the images of a shared store to CRI-O, whose kubelet prunes them.
func (s *containersStorage) imageItems(d *driverContents) (items []Item) {
	if s.sharesWith == node.CRIO || len(d.layerHomes) == 0 {
		return nil
	}
	uses := d.layerUses()
	for _, layer := range d.layerHomes {
		use, isListed := uses[layer.id]
		item := Item{Kind: use.kind, InUse: use.inUse, Path: containerstorage.LayerDir(layer.home, layer.id), IsFixed: true}
		switch {
		case use.kind == Layers:
			continue
		case !isListed: // A pull is under way, or was cut short.
			item.Kind = Images
			item.IsFixed = false
		case d.name == overlayDriver:
			item.Path = path.Dir(item.Path)
		}
		items = append(items, item)
	}
	// Manifests and the lists of each layer's files are too small to take an item each.
	for _, root := range s.layerRoots() {
		for _, suffix := range []string{"-images", "-layers"} {
			items = append(items, Item{Kind: Images, InUse: len(d.containers) > 0, Path: path.Join(root, d.name+suffix)})
		}
	}
	return items
}

func (s *containersStorage) containerItems(d *driverContents) (items []Item) {
	for _, c := range d.containers {
		if s.sharesWith == c.runtime() {
			continue
		}
		known := s.known[c.ID]
		isRunning := known != nil && known.State == node.Running
		kind := Layers
		if c.isBuildahs() {
			kind = BuildCache
		}
		if hasSeparateLayers(d.name) && c.Layer != "" {
			items = append(items, Item{Kind: kind, InUse: isRunning, Path: containerstorage.LayerDir(path.Join(s.Root, d.name), c.Layer)})
		}
		userdata := c.userdataIn(s.Root)
		if known != nil && containerstorage.Resolve(s.rootfs, known.Logs.Dir) == userdata {
			continue // Its log is measured with the container.
		}
		if _, err := host.UID(0).Stat(s.rootfs, path.Join(userdata, "ctr.log")); err == nil {
			kind = Logs
		}
		items = append(items, Item{Kind: kind, InUse: isRunning, Path: userdata})
	}
	return items
}

// layerRoots returns the directories that may have layers. Additional image stores are read-only, and somebody else's.
func (s *containersStorage) layerRoots() []string {
	return slices.DeleteFunc([]string{s.Root, s.ImageRoot}, func(root string) bool { return root == "" })
}
