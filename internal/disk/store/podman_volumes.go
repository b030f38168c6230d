package store

import (
	"context"
	"path"
	"regexp"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
	"container_exporter/internal/source/oci"
)

const maxPodmanSpec = 1 << 20

var (
	// podmanVolume matches the source of a mount of a volume, or of a part of it.
	podmanVolume = regexp.MustCompile(`/([^/]+)/_data(?:/|$)`)
	// podmanIndirect matches that of a mount with the option O or subpath, which does not name its volume.
	podmanIndirect = regexp.MustCompile(`/userdata/(?:overlay/|subpath)`)
)

func (s *containersStorage) volumeNames() ([]string, error) {
	if s.Runtime != node.Podman {
		return nil, nil
	}
	return s.subdirs("volumes")
}

// volumeItems calls all volumes used while any container's are unknown.
func (s *containersStorage) volumeItems(ctx context.Context, names []string, containers []storedContainer) (items []Item) {
	if len(names) == 0 {
		return nil
	}
	used, isKnown := s.usedVolumes(ctx, containers)
	for _, name := range names {
		items = append(items, Item{Kind: Volumes, InUse: used[name] || !isKnown, Name: name, Path: s.onHost("volumes", name, "_data")})
	}
	return items
}

func (s *containersStorage) usedVolumes(ctx context.Context, containers []storedContainer) (used map[string]bool, isKnown bool) {
	used = map[string]bool{}
	for _, c := range containers {
		if c.isBuildahs() || c.runtime() != node.Podman {
			continue
		}
		names, isKnown := s.volumesOf(&c)
		if !isKnown || ctx.Err() != nil {
			return nil, false
		}
		for _, name := range names {
			used[name] = true
		}
	}
	return used, true
}

// volumesOf needs the socket's word for a container that has never started, as that has no spec yet.
func (s *containersStorage) volumesOf(c *storedContainer) (names []string, isKnown bool) {
	if known := s.known[c.ID]; known != nil && known.VolumeNames != nil {
		return known.VolumeNames, true
	}
	for _, root := range []string{s.Root, s.RunRoot} {
		if content, _, err := host.UID(0).ReadFile(s.rootfs, path.Join(c.userdataIn(root), "config.json"), maxPodmanSpec); err == nil {
			return volumesInSpec(content)
		}
	}
	return nil, false
}

func volumesInSpec(content []byte) (names []string, isKnown bool) {
	spec, err := follow.Decode[oci.Spec](content, false)
	if err != nil {
		return nil, false
	}
	for _, mount := range spec.Mounts {
		if podmanIndirect.MatchString(mount.Source) {
			return nil, false
		}
		for _, match := range podmanVolume.FindAllStringSubmatch(mount.Source, -1) {
			names = append(names, match[1])
		}
	}
	return names, true
}
