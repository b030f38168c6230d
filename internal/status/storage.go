package status

import (
	"cmp"
	"slices"
	"time"

	"container_exporter/internal/disk"
	"container_exporter/internal/disk/store"
)

// Storage is what root's runtimes take on disk. Each list has the largest or fullest first and the
// unknown last, and leaves out what takes no space.
type Storage struct {
	// Totals is over all file systems.
	Totals      []Use        `json:"totals"`
	Filesystems []Filesystem `json:"filesystems"`
	// PendingRuntimes are those that are yet to be measured, and that Filesystems does not show.
	PendingRuntimes []string `json:"pending_runtimes,omitempty"`
	// MeasuredAt is when the oldest size that can change was measured.
	MeasuredAt time.Time `json:"measured_at,omitzero"`
}

// Filesystem is one on which a runtime keeps something.
type Filesystem struct {
	Device string    `json:"device"`
	Usage  *Fullness `json:"usage,omitempty"`
	Uses   []Use     `json:"uses"`
}

// Fullness is a file system's, as df gives it.
type Fullness struct {
	UsedBytes      uint64 `json:"used_bytes"`
	AvailableBytes uint64 `json:"available_bytes"`
	// Ratio does not count the blocks that are kept for root.
	Ratio float64 `json:"used_ratio"`
}

// kindOther is the kind of all that no runtime keeps on a file system.
const kindOther = "other"

// Use is what a runtime's files of one kind take. That of the kind "other" has no Runtime and no InUse.
type Use struct {
	Runtime string `json:"runtime,omitempty"`
	Kind    string `json:"kind"`
	InUse   *bool  `json:"in_use,omitempty"`
	// Bytes is nil until they have been measured.
	Bytes *uint64 `json:"bytes,omitempty"`
	// Largest is set for the unused volumes of a file system, and for what was measured of the kind "other".
	Largest []NamedSize `json:"largest,omitempty"`
}

// NamedSize is that of a volume or a bind mount.
type NamedSize struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
}

func describeStorage(account *disk.Account) *Storage {
	if account == nil {
		return nil
	}
	storage := &Storage{Totals: largestFirst(describeUses(account.Totals, nil)), Filesystems: []Filesystem{}}
	for _, f := range account.Filesystems {
		storage.Filesystems = append(storage.Filesystems, describeFilesystem(f))
	}
	slices.SortStableFunc(storage.Filesystems, func(a, b Filesystem) int { return cmp.Compare(b.rank(), a.rank()) })
	for _, total := range storage.Totals {
		if total.Bytes == nil && !storage.showsAsPending(total.Runtime) {
			storage.PendingRuntimes = append(storage.PendingRuntimes, total.Runtime)
		}
	}
	return storage
}

// maxNamedOthers is how many a file system names of what no runtime keeps.
const maxNamedOthers = 10

// nameOthers names the largest of the containers' volumes that were measured and that the account lacks, such as bind mounts.
func (s *Storage) nameOthers(account *disk.Account, containers []ContainerReading) {
	byDevice := map[string][]NamedSize{}
	isNamed := map[disk.DirectoryID]bool{}
	for _, c := range containers {
		for _, v := range c.Space.Volumes {
			if v.Bytes() > 0 && !account.Has(v.Directory) && !isNamed[v.ID()] {
				isNamed[v.ID()] = true
				byDevice[v.Device] = append(byDevice[v.Device], NamedSize{Name: v.Name, Bytes: v.Bytes()})
			}
		}
	}
	for _, f := range s.Filesystems {
		others := byDevice[f.Device]
		slices.SortStableFunc(others, func(a, b NamedSize) int { return cmp.Compare(b.Bytes, a.Bytes) })
		if i := slices.IndexFunc(f.Uses, func(u Use) bool { return u.Kind == kindOther }); i >= 0 {
			f.Uses[i].Largest = others[:min(len(others), maxNamedOthers)]
		}
	}
}

func (s *Storage) showsAsPending(runtime string) bool {
	for _, f := range s.Filesystems {
		if slices.ContainsFunc(f.Uses, func(u Use) bool { return u.Runtime == runtime && u.Bytes == nil }) {
			return true
		}
	}
	return slices.Contains(s.PendingRuntimes, runtime)
}

func describeFilesystem(f disk.FilesystemAccount) Filesystem {
	uses := describeUses(f.Uses, f.UnusedVolumes)
	uses = append(uses, Use{Kind: kindOther, Bytes: optional(f.Other.Get())})
	return Filesystem{Device: f.Filesystem.Device, Usage: describeFullness(f.Usage), Uses: largestFirst(uses)}
}

func describeFullness(u *disk.Usage) *Fullness {
	if u == nil || u.Used+u.Available == 0 {
		return nil
	}
	return &Fullness{UsedBytes: u.Used, AvailableBytes: u.Available, Ratio: float64(u.Used) / float64(u.Used+u.Available)}
}

func describeUses(uses []disk.Use, unused []disk.NamedVolume) []Use {
	described := []Use{}
	for _, u := range uses {
		use := Use{Runtime: string(u.Runtime), Kind: string(u.Kind), InUse: new(u.InUse), Bytes: optional(u.Size.Get())}
		for _, v := range unused {
			if u.Purpose == (disk.Purpose{Runtime: v.Runtime, Kind: store.Volumes}) && v.Bytes > 0 {
				use.Largest = append(use.Largest, NamedSize{Name: v.Name, Bytes: v.Bytes})
			}
		}
		described = append(described, use)
	}
	return described
}

func largestFirst(uses []Use) []Use {
	uses = slices.DeleteFunc(uses, func(u Use) bool { return u.rank() == 0 })
	slices.SortStableFunc(uses, func(a, b Use) int { return cmp.Compare(b.rank(), a.rank()) })
	return uses
}

func (u Use) rank() float64 {
	if u.Bytes == nil {
		return -1
	}
	return float64(*u.Bytes)
}

func (f Filesystem) rank() float64 {
	if f.Usage == nil {
		return -1
	}
	return f.Usage.Ratio
}
