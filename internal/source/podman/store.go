package podman

import (
	"maps"
	"path"
	"slices"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

// FindStore returns root's configured store, or none unless Podman has used it: CRI-O and Buildah have the same.
func FindStore(rootfs string) node.Store {
	store := containerstorage.Configured(node.Podman, rootfs)
	if _, err := host.UID(0).Stat(rootfs, path.Join(store.Root, "libpod")); err != nil {
		return node.Store{}
	}
	return store
}

// reportOtherStore tells of a store that only its containers show, as after --root. Of several it takes the first by name.
func (s *connection) reportOtherStore() {
	if s.User.UID != 0 {
		return
	}
	runRoots := s.runRootsByRoot()
	if len(runRoots) == 0 {
		return
	}
	configured := FindStore(s.Paths.Rootfs)
	for _, root := range slices.Sorted(maps.Keys(runRoots)) {
		if resolved := containerstorage.Resolve(s.Paths.Rootfs, root); resolved != configured.Root {
			s.Lock()
			s.SetStore(node.Store{Runtime: node.Podman, Root: resolved, RunRoot: runRoots[root]})
			s.Unlock()
			return
		}
	}
}

// runRootsByRoot returns the directories of the containers' stores.
func (s *connection) runRootsByRoot() map[string]string {
	s.Lock()
	defer s.Unlock()
	runRoots := map[string]string{}
	for e := range s.Entries() {
		if len(e.stores) > 1 {
			runRoots[path.Dir(e.stores[0])] = path.Dir(e.stores[1])
		}
	}
	return runRoots
}
