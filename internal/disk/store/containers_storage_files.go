package store

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"container_exporter/internal/containerstorage"
	"container_exporter/internal/node"
)

const (
	overlayDriver = "overlay"
	vfsDriver     = "vfs"
)

// hasSeparateLayers is false of btrfs and ZFS, whose layers share blocks that a walk would count for each.
func hasSeparateLayers(driver string) bool { return driver == overlayDriver || driver == vfsDriver }

// driverContents is what one driver keeps. A store has those of each driver that it was ever used with.
type driverContents struct {
	name string
	// layerHomes has the layers that are on disk, and parents those that are listed.
	layerHomes []layerHome
	parents    map[string]string
	images     []storedImage
	containers []storedContainer
}

// layerHome is a layer, and the ROOT/DRIVER that has it.
type layerHome struct{ id, home string }

type storedLayer struct{ ID, Parent string }

type storedImage struct {
	ID, Layer string
	Names     []string
	PastNames []string `json:"names-history"`
	// MappedLayers are copies of its top layer with other owners, for user namespaces.
	MappedLayers []string `json:"mapped-layers"`
}

type storedContainer struct {
	ID, Image, Layer string
	// Metadata is JSON of its runtime's. Buildah sets none.
	Metadata string
	driver   string
}

func (c *storedContainer) isBuildahs() bool { return c.Metadata == "" }

// runtime takes Buildah for Podman, whose builds it does.
func (c *storedContainer) runtime() node.Runtime {
	if strings.Contains(c.Metadata, `"pod-id":`) {
		return node.CRIO
	}
	return node.Podman
}

func (c *storedContainer) userdataIn(root string) string {
	return path.Join(root, c.driver+"-containers", path.Base(c.ID), "userdata")
}

func (s *containersStorage) readDriver(ctx context.Context, driver string) (*driverContents, error) {
	d := &driverContents{name: driver, parents: map[string]string{}}
	if hasSeparateLayers(driver) {
		if err := s.readImages(ctx, d); err != nil {
			return nil, err
		}
	}
	lists := listsIn([]string{s.Root, s.RunRoot}, driver+"-containers", containerstorage.ContainerLists...)
	return d, readStoredLists(ctx, s.rootfs, lists, func(c storedContainer) {
		c.driver = driver
		d.containers = append(d.containers, c)
	})
}

func (s *containersStorage) readImages(ctx context.Context, d *driverContents) error {
	for _, root := range s.layerRoots() {
		home := path.Join(root, d.name)
		dir := home
		if d.name == vfsDriver {
			dir = path.Join(home, "dir")
		}
		names, err := dataDir{rootfs: s.rootfs, dir: dir}.subdirs()
		if err != nil {
			return err
		}
		for _, name := range names {
			if digest.SHA256.Validate(name) == nil {
				d.layerHomes = append(d.layerHomes, layerHome{id: name, home: home})
			}
		}
	}
	layers := listsIn(s.layerRoots(), d.name+"-layers", containerstorage.LayerLists...)
	layers = append(layers, listsIn([]string{s.RunRoot}, d.name+"-layers", containerstorage.LayerLists...)...)
	if err := readStoredLists(ctx, s.rootfs, layers, func(l storedLayer) { d.parents[l.ID] = l.Parent }); err != nil {
		return err
	}
	images := listsIn(s.layerRoots(), d.name+"-images", containerstorage.ImageList)
	return readStoredLists(ctx, s.rootfs, images, func(i storedImage) { d.images = append(d.images, i) })
}

// listsIn returns each ROOT/dir/NAME.
func listsIn(roots []string, dir string, names ...string) (lists []string) {
	for _, root := range slices.Compact(roots) {
		for _, name := range names {
			lists = append(lists, path.Join(root, dir, name))
		}
	}
	return lists
}

// readStoredLists takes a missing list for an empty one, as the store writes each only with its first record.
func readStoredLists[T any](ctx context.Context, rootfs string, lists []string, use func(T)) error {
	for _, list := range lists {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, err := containerstorage.ReadList(0, rootfs, list, use); unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}
