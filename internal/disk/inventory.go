package disk

import (
	"path/filepath"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

// holding is one thing that a runtime keeps on disk.
type holding struct {
	Purpose
	// name is set for a volume.
	name string
	dir  *Directory
	// file is set with size, for what is not walked. dir then tells only the file system.
	file string
	size cgroupfs.Value
}

// inventory is what root's runtimes hold, each thing once. It is immutable.
type inventory struct {
	stores   []listedStore
	holdings []holding
	has      map[DirectoryID]bool
	// lacksLayers has the runtimes whose images and layers cannot be measured. Those count among the other things.
	lacksLayers map[node.Runtime]bool
}

type listedStore struct {
	runtime node.Runtime
	// root is nil and listedAt zero until it has been listed.
	root              *Directory
	foundAt, listedAt time.Time
}

// takeInventory lets the containers come first, since what is known of them is newer than any listing.
func (m *Monitor) takeInventory(containers map[node.Key]*Storage) *inventory {
	var expected int
	if last := m.Snapshot().inventory; last != nil {
		expected = len(last.holdings)
	}
	all := &inventory{
		holdings: make([]holding, 0, expected+expected/8), has: make(map[DirectoryID]bool, expected), lacksLayers: map[node.Runtime]bool{},
	}
	hasStore := map[node.Runtime]bool{}
	for _, s := range m.stores {
		if s.isHidden {
			continue
		}
		all.stores = append(all.stores, listedStore{runtime: s.Runtime, root: s.root, foundAt: s.foundAt, listedAt: s.listedAt})
		hasStore[s.Runtime] = true
		all.lacksLayers[s.Runtime] = all.lacksLayers[s.Runtime] || s.lacksLayers
	}
	for _, isRunning := range []bool{true, false} { // A pod's attempts share their logs.
		for key, s := range containers {
			if hasStore[key.Runtime] && s.owner == 0 && s.isRunning() == isRunning {
				all.addContainer(key.Runtime, s)
			}
		}
	}
	hasFile := map[string]bool{}
	for _, inUse := range []bool{true, false} { // Two stores can share an item.
		for _, s := range m.stores {
			for _, h := range s.holdings {
				switch {
				case h.InUse != inUse, !all.tells(h.Purpose):
				case h.file == "":
					all.add(h)
				case !hasFile[h.file]:
					hasFile[h.file] = true
					all.holdings = append(all.holdings, h)
				}
			}
		}
	}
	return all
}

func (i *inventory) addContainer(runtime node.Runtime, s *Storage) {
	i.add(holding{Purpose: Purpose{Runtime: runtime, Kind: store.Layers, InUse: s.isRunning()}, dir: s.Layer})
	i.add(holding{Purpose: Purpose{Runtime: runtime, Kind: store.Logs, InUse: s.isRunning()}, dir: s.Logs})
	for _, v := range s.Volumes {
		// A bind mount is not the runtime's, and neither is a claim or a tmpfs that is a file system of its own.
		if v.content != nil && !filepath.IsAbs(v.Name) {
			i.add(holding{Purpose: Purpose{Runtime: runtime, Kind: store.Volumes, InUse: true}, name: v.Name, dir: v.Directory})
		}
	}
}

func (i *inventory) tells(p Purpose) bool { return !i.lacksLayers[p.Runtime] || !p.Kind.IsOfLayers() }

// add leaves out a directory that is never measured, and one that it has.
func (i *inventory) add(h holding) {
	if h.dir == nil || h.dir.content == nil && !h.dir.isWhole || i.has[h.dir.ID()] || !i.tells(h.Purpose) {
		return
	}
	i.has[h.dir.ID()] = true
	i.holdings = append(i.holdings, h)
}
