package status

import "container_exporter/internal/disk"

// sharedVolumes numbers those that several containers have, from 1.
type sharedVolumes map[disk.DirectoryID]int

func findSharedVolumes(containers []ContainerReading) sharedVolumes {
	shared := sharedVolumes{}
	firstUser := map[disk.DirectoryID]*disk.Space{}
	for _, c := range containers {
		for _, v := range c.Space.Volumes {
			id := v.ID()
			if firstUser[id] == nil {
				firstUser[id] = c.Space
			}
			if firstUser[id] != c.Space && shared[id] == 0 {
				shared[id] = len(shared) + 1
			}
		}
	}
	return shared
}

func describeSpace(space *disk.Space, shared sharedVolumes) *Disk {
	d := Disk{LayerBytes: optional(space.Layer.Size.Get()), LogBytes: optional(space.Logs.Size.Get())}
	total := space.Layer.Bytes() + space.Logs.Bytes()
	isPending := space.Layer.IsPending || space.Logs.IsPending
	counted := map[disk.DirectoryID]bool{}
	for _, v := range space.Volumes {
		isPending = isPending || v.IsPending
		if !v.Size.IsKnown() {
			continue
		}
		id := v.ID()
		d.Volumes = append(d.Volumes, Volume{Name: v.Name, Mountpoint: v.Mountpoint, Bytes: v.Bytes(), SharedID: shared[id]})
		if counted[id] {
			continue
		}
		counted[id] = true
		total += v.Bytes()
		if shared[id] != 0 {
			d.SharedBytes += v.Bytes()
		}
	}
	d.TotalBytes = optional(total, !isPending)
	return optional(d, isPending || space.HasSize())
}
