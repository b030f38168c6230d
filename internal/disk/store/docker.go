package store

import (
	"context"
	"encoding/json"
	"slices"

	"container_exporter/internal/node"
)

// listDocker asks dockerd nothing: its files tell all, and also while it is down.
func (l *Lister) listDocker(ctx context.Context, view *node.Snapshot) ([]Item, error) {
	root, err := openDataDir(l.paths, l.store.Root)
	if err != nil {
		return nil, err
	}
	containers, err := readDockerContainers(ctx, root)
	if err != nil {
		return nil, err
	}
	volumes, err := dockerVolumes(root, containers)
	if err != nil {
		return nil, err
	}
	var layers []Item
	if l.store.Containerd != "" {
		layers, err = l.listDockerInContainerd(ctx, containers)
	} else {
		layers, err = listGraphDriver(ctx, root, l.store.Driver, containers)
	}
	if err != nil {
		return nil, err
	}
	// No prune frees the builder's databases.
	builder := Item{Kind: BuildCache, InUse: true, Path: root.onHost("buildkit")}
	return slices.Concat(layers, volumes, unfollowedLogs(root, containers, view), []Item{builder}), nil
}

// dockerContainer has the fields that we use of a container's config.v2.json.
type dockerContainer struct {
	// Image is the image's id.
	Image string
	// State.Running is also true while it is paused or waits for a restart.
	State       struct{ Running bool }
	MountPoints map[string]struct{ Name, Driver string }
}

// readDockerContainers returns them by id.
func readDockerContainers(ctx context.Context, root dataDir) (map[string]dockerContainer, error) {
	ids, err := root.subdirs("containers")
	if err != nil {
		return nil, err
	}
	containers := make(map[string]dockerContainer, len(ids))
	for _, id := range ids {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		content, err := root.read("containers", id, "config.v2.json")
		if err != nil {
			return nil, err
		}
		var c dockerContainer
		if json.Unmarshal(content, &c) == nil { // Docker, too, does without one whose file is damaged.
			containers[id] = c
		}
	}
	return containers, nil
}

// dockerVolumes returns those of the driver "local" whose files are in the data directory.
func dockerVolumes(root dataDir, containers map[string]dockerContainer) ([]Item, error) {
	isUsed := map[string]bool{}
	for _, c := range containers {
		for _, mount := range c.MountPoints {
			if mount.Driver == "local" {
				isUsed[mount.Name] = true
			}
		}
	}
	names, err := root.subdirs("volumes")
	if err != nil {
		return nil, err
	}
	var items []Item
	for _, name := range names {
		content, err := root.read("volumes", name, "opts.json")
		if err != nil {
			return nil, err
		}
		var options struct{ MountDevice string }
		_ = json.Unmarshal(content, &options) // Most have no such file.
		if options.MountDevice == "" {
			items = append(items, Item{Kind: Volumes, InUse: isUsed[name], Name: name, Path: root.onHost("volumes", name, "_data")})
		}
	}
	return items, nil
}

// unfollowedLogs returns the directories of the stopped containers whose logs are not measured as a container's.
func unfollowedLogs(root dataDir, containers map[string]dockerContainer, view *node.Snapshot) (items []Item) {
	isFollowed := map[string]bool{}
	for _, c := range view.Current() {
		isFollowed[c.ID] = true
	}
	for id, c := range containers {
		if !c.State.Running && !isFollowed[id] {
			items = append(items, Item{Kind: Logs, Path: root.onHost("containers", id)})
		}
	}
	return items
}

// listDockerInContainerd returns the images, the build cache and the layers that Docker keeps in containerd.
func (l *Lister) listDockerInContainerd(ctx context.Context, containers map[string]dockerContainer) ([]Item, error) {
	listing, err := l.openContainerd(ctx, l.store.Containerd)
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	runs := func(_, id string) bool { return containers[id].State.Running }
	return listing.items(ctx, dockerNamespaces(l.store.Namespace), runs)
}

// dockerNamespaces adds the one that has BuildKit's records of past builds.
func dockerNamespaces(namespace string) []string { return []string{namespace, namespace + "_history"} }
