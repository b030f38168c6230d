package docker

import (
	"cmp"
	"context"
	"path"

	"container_exporter/internal/node"
	"container_exporter/internal/source/containerd"
	"container_exporter/internal/source/follow"
)

func (s *connection) announceStore() {
	store := node.Store{Runtime: node.Docker, Address: s.socket.Address, Root: s.rootDir, Driver: s.info.Driver}
	if s.containerdStore {
		store.Containerd = s.containerdAddress()
		store.Namespace = s.containerdNamespace()
	}
	s.Lock()
	defer s.Unlock()
	s.SetStore(store)
}

func (s *connection) containerdAddress() string {
	return cmp.Or(s.info.Containerd.Address, "/run/containerd/containerd.sock")
}

func (s *connection) containerdNamespace() string {
	return cmp.Or(s.info.Containerd.Namespaces.Containers, node.DockerNamespace)
}

// logsOf returns where a container's log driver keeps its files.
func (s *connection) logsOf(id string, c *details) node.Logs {
	dir := path.Join(s.rootDir, "containers", id)
	switch driver := c.HostConfig.LogConfig.Type; {
	case path.IsAbs(c.LogPath) && driver != "local":
		return node.Logs{Dir: path.Dir(c.LogPath), Prefix: path.Base(c.LogPath)}
	case s.rootDir == "", driver == "", driver == "none":
		return node.Logs{}
	case driver == "json-file": // It has never been started.
		return node.Logs{Dir: dir, Prefix: id + "-json.log"}
	case driver == "local":
		return node.Logs{Dir: path.Join(dir, "local-logs"), Prefix: "container.log"}
	}
	// Any other driver has a local copy for "docker logs", unless that is turned off.
	return node.Logs{Dir: dir, Prefix: "container-cached.log"}
}

// layerOf returns the directory that a container's writes go to, or "" if that is not known.
func (s *connection) layerOf(ctx context.Context, id string, c *details) string {
	if s.containerdStore {
		// While it runs on overlay, its mount table says so. A user could name any socket.
		if s.User.UID != 0 || c.State.Running && s.info.Driver == "overlayfs" {
			return ""
		}
		socket := follow.Socket{Runtime: node.Containerd, Address: s.containerdAddress(), Rootfs: s.Paths.Rootfs}
		dir, err := containerd.LayerOf(ctx, socket, containerd.Snapshot{Namespace: s.containerdNamespace(), Snapshotter: s.info.Driver, Key: id})
		if err != nil {
			s.Logger.Debug("Cannot ask containerd for a container's layer", "id", id, "err", err)
		}
		return dir
	}
	layers := map[string]string{"btrfs": "btrfs/subvolumes", "vfs": "vfs/dir"}[s.info.Driver]
	if layers == "" || s.rootDir == "" {
		return c.GraphDriver.Data.UpperDir
	}
	mountID, _, err := s.User.UID.ReadFile(s.Paths.Rootfs, path.Join(s.rootDir, "image", s.info.Driver, "layerdb/mounts", id, "mount-id"), 128)
	if err != nil {
		return ""
	}
	return path.Join(s.rootDir, layers, path.Base(string(mountID)))
}
