package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"

	"container_exporter/internal/source/containerd"
)

// nerdctlRoot is nerdctl's default. Nothing tells of another.
const nerdctlRoot = "/var/lib/nerdctl"

// nerdctlVolumes reads the containers of only those namespaces that have a volume.
func (l *Lister) nerdctlVolumes(ctx context.Context, store *containerd.Store, namespaces []string) ([]Item, error) {
	rootfs := filepath.Join("/", l.paths.Rootfs)
	root := dataDir{rootfs: rootfs, dir: filepath.Join(nerdctlRoot, nerdctlDirName(l.store.Address, rootfs), "volumes")}
	var items []Item
	for _, namespace := range namespaces {
		names, err := root.subdirs(namespace)
		if err != nil {
			return nil, err
		}
		if len(names) == 0 {
			continue
		}
		isUsed, err := store.NerdctlVolumes(ctx, namespace)
		if err != nil {
			return nil, fmt.Errorf("listing the containers of containerd's namespace %s: %w", namespace, err)
		}
		for _, name := range names {
			items = append(items, Item{Kind: Volumes, InUse: isUsed[name], Name: name, Path: root.onHost(namespace, name, "_data")})
		}
	}
	return items, nil
}

// nerdctlDirName returns nerdctl's name for a containerd: a hash of the host's path of its socket, without links.
func nerdctlDirName(address, rootfs string) string {
	socket := filepath.Clean(strings.TrimPrefix(address, "unix:"))
	if below, ok := strings.CutPrefix(socket, rootfs+"/"); ok {
		socket = "/" + below
	}
	if below, ok := strings.CutPrefix(socket, "/var/run/"); ok {
		socket = "/run/" + below
	}
	sum := sha256.Sum256([]byte(socket))
	return hex.EncodeToString(sum[:4])
}
