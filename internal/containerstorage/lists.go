// Package containerstorage reads the plain files of containers/storage, in which Podman, Buildah and CRI-O
// keep images and layers. It takes none of the store's locks: each list is replaced by a rename.
package containerstorage

import (
	"fmt"
	"io"
	"io/fs"
	"path"

	"container_exporter/internal/host"
	"container_exporter/internal/source/follow"
)

// The limits on the size of root's lists, and of a user's.
const (
	maxList     = 64 << 20
	maxUserList = 4 << 20
)

// The files that list containers and layers. The second of each has those of containers with --rm. In a
// transient store it has all containers', and is below the run root.
var (
	ContainerLists = []string{"containers.json", "volatile-containers.json"}
	LayerLists     = []string{"layers.json", "volatile-layers.json"}
)

// ImageList is the file that lists images.
const ImageList = "images.json"

// ReadList passes on the records of one of a user's lists, and describes the file that it has read.
func ReadList[T any](uid host.UID, rootfs, list string, use func(T)) (fs.FileInfo, error) {
	limit := int64(maxList)
	if uid != 0 {
		limit = maxUserList
	}
	file, info, err := uid.Open(rootfs, list, limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := follow.DecodeList(io.LimitReader(file, limit), uid != 0, use); err != nil {
		return nil, fmt.Errorf("%s: %w", list, err)
	}
	return info, nil
}

// LayerDir returns the directory with a layer's files, or "" if the driver has none. home is ROOT/DRIVER.
func LayerDir(home, layer string) string {
	pattern := map[string]string{"overlay": "%s/%s/diff", "btrfs": "%s/subvolumes/%s", "vfs": "%s/dir/%s"}[path.Base(home)]
	if pattern == "" || layer == "" {
		return ""
	}
	return fmt.Sprintf(pattern, home, path.Base(layer))
}
