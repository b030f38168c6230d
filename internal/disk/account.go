package disk

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"container_exporter/cgroupfs"
	"container_exporter/internal/disk/store"
	"container_exporter/internal/node"
)

// Account says what root's runtimes take on disk. It counts each directory once.
type Account struct {
	// Totals is over all file systems.
	Totals []Use
	// Filesystems has those that hold any of it, sorted by device.
	Filesystems []FilesystemAccount

	has map[DirectoryID]bool
}

// FilesystemAccount is the part of an [Account] that is on one file system.
type FilesystemAccount struct {
	Filesystem *Filesystem
	// Usage is nil if that is unknown.
	Usage *Usage
	Uses  []Use
	// Other is what all else takes there. It is unknown while any of Uses is.
	Other cgroupfs.Value
	// UnusedVolumes has the largest that no container has, and UsedVolumes the largest of the others, the largest first.
	UnusedVolumes, UsedVolumes []NamedVolume
}

// Purpose is whose something is, and what it is kept for.
type Purpose struct {
	Runtime node.Runtime
	Kind    store.Kind
	InUse   bool
}

// Use is what all of one purpose take. Its size is unknown until they have been measured.
type Use struct {
	Purpose
	Size cgroupfs.Value
}

// NamedVolume is a volume of a runtime's.
type NamedVolume struct {
	Runtime node.Runtime
	Name    string
	Bytes   uint64
}

// maxNamedVolumes is how many a [FilesystemAccount] names of each sort.
const maxNamedVolumes = 10

// Has tells whether a directory is counted in the account's uses, and not as one of the other things.
func (a *Account) Has(d *Directory) bool { return a.has[d.ID()] }

// On returns the part that is on a device, or nil. a may be nil.
func (a *Account) On(device string) *FilesystemAccount {
	if a == nil {
		return nil
	}
	for i := range a.Filesystems {
		if a.Filesystems[i].Filesystem.Device == device {
			return &a.Filesystems[i]
		}
	}
	return nil
}

// Account adds up what the snapshot's runtimes hold. It is nil unless the monitor [Wants] stores.
func (s *Survey) Account(snapshot *Snapshot) *Account {
	inventory := snapshot.inventory
	if inventory == nil {
		return nil
	}
	a := &Account{has: inventory.has}
	isUnlisted := s.openAccount(a, inventory)
	for _, h := range inventory.holdings {
		size := cgroupfs.Value{}
		if !isUnlisted[h.Runtime] {
			size = s.sizeInAccount(h)
		}
		on := a.on(h.dir.Filesystem)
		a.Totals = addUse(a.Totals, h.Purpose, size)
		on.Uses = addUse(on.Uses, h.Purpose, size)
		switch volume := (NamedVolume{Runtime: h.Runtime, Name: h.name, Bytes: size.OrZero()}); {
		case h.Kind != store.Volumes, volume.Bytes == 0:
		case h.InUse:
			on.UsedVolumes = append(on.UsedVolumes, volume)
		default:
			on.UnusedVolumes = append(on.UnusedVolumes, volume)
		}
	}
	sortUses(a.Totals)
	for i := range a.Filesystems {
		a.Filesystems[i].close(len(isUnlisted) == 0)
	}
	slices.SortFunc(a.Filesystems, func(x, y FilesystemAccount) int { return strings.Compare(x.Filesystem.Device, y.Filesystem.Device) })
	return a
}

// openAccount gives each runtime its totals, so that a kind of which it has nothing is 0. It returns those that have yet to be listed.
func (s *Survey) openAccount(a *Account, inventory *inventory) (isUnlisted map[node.Runtime]bool) {
	isUnlisted = map[node.Runtime]bool{}
	for _, listed := range inventory.stores {
		size := cgroupfs.Known(0)
		if listed.listedAt.IsZero() {
			size = cgroupfs.Value{}
			isUnlisted[listed.runtime] = true
			s.IsIncomplete = s.IsIncomplete || s.now.Sub(listed.foundAt) >= missingAfter
		} else {
			s.noteAge(listed.listedAt)
			s.monitor.accountedAt[listed.runtime] = cmp.Or(s.monitor.accountedAt[listed.runtime], s.now)
		}
		if listed.root != nil {
			a.on(listed.root.Filesystem)
		}
		for _, kind := range []store.Kind{store.Images, store.BuildCache, store.Volumes, store.Layers, store.Logs} {
			for _, inUse := range []bool{true, false} {
				if purpose := (Purpose{Runtime: listed.runtime, Kind: kind, InUse: inUse}); inventory.tells(purpose) {
					a.Totals = addUse(a.Totals, purpose, size)
				}
			}
		}
	}
	return isUnlisted
}

// sizeInAccount lets a directory that came after its runtime's first account wait for its walk, as a size waits
// for its next. Otherwise a node that starts a container between any two scrapes would never have a sum.
func (s *Survey) sizeInAccount(h holding) cgroupfs.Value {
	if h.size.IsKnown() {
		return h.size
	}
	measured := h.dir.Measured()
	s.Measure(&measured)
	if !measured.IsPending {
		return cgroupfs.Known(measured.Bytes())
	}
	var since time.Time
	if h.dir.content != nil {
		since = h.dir.content.pendingSince
	}
	if since.After(s.monitor.accountedAt[h.Runtime]) && s.now.Sub(since) < missingAfter {
		return cgroupfs.Known(0)
	}
	return cgroupfs.Value{}
}

// on returns a file system's part, which it adds if need be. A quota counts as its disk.
func (a *Account) on(f *Filesystem) *FilesystemAccount {
	on := a.On(f.Device)
	if on == nil {
		a.Filesystems = append(a.Filesystems, FilesystemAccount{Filesystem: f})
		on = &a.Filesystems[len(a.Filesystems)-1]
	}
	if !f.IsQuota {
		on.Filesystem = f
		on.Usage = f.Usage()
	}
	return on
}

// addUse leaves a use unknown once any part of it is.
func addUse(uses []Use, purpose Purpose, size cgroupfs.Value) []Use {
	i := slices.IndexFunc(uses, func(use Use) bool { return use.Purpose == purpose })
	switch {
	case i < 0:
		return append(uses, Use{Purpose: purpose, Size: size})
	case size.IsKnown() && uses[i].Size.IsKnown():
		uses[i].Size = cgroupfs.Known(uses[i].Size.OrZero() + size.OrZero())
	default:
		uses[i].Size = cgroupfs.Value{}
	}
	return uses
}

func sortUses(uses []Use) {
	slices.SortFunc(uses, func(a, b Use) int {
		switch order := cmp.Or(cmp.Compare(a.Runtime, b.Runtime), cmp.Compare(a.Kind, b.Kind)); {
		case order != 0:
			return order
		case a.InUse:
			return -1
		}
		return 1
	})
}

func largestVolumes(all []NamedVolume) []NamedVolume {
	slices.SortFunc(all, func(a, b NamedVolume) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return all[:min(len(all), maxNamedVolumes)]
}

func (f *FilesystemAccount) close(isListed bool) {
	sortUses(f.Uses)
	f.UnusedVolumes = largestVolumes(f.UnusedVolumes)
	f.UsedVolumes = largestVolumes(f.UsedVolumes)
	if !isListed || f.Usage == nil {
		return
	}
	var counted uint64
	for _, use := range f.Uses {
		if !use.Size.IsKnown() {
			return
		}
		counted += use.Size.OrZero()
	}
	// Sizes are older than the usage, and files that share their blocks count in full.
	f.Other = cgroupfs.Known(f.Usage.Used - min(counted, f.Usage.Used))
}
