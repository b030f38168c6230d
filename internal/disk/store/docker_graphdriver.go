package store

import (
	"context"
	_ "crypto/sha256" // go-digest computes chain ids with it.
	"encoding/json"
	"path"
	"regexp"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
)

// graphLayout says that a layer's files are in layers/ID/files.
type graphLayout struct{ layers, files string }

// graphLayouts has the drivers whose layers a walk measures rightly. Those of btrfs share their blocks,
// and those of ZFS and the device mapper are not mounted.
var graphLayouts = map[string]graphLayout{
	"overlay2":       {layers: "overlay2", files: "diff"},
	"fuse-overlayfs": {layers: "fuse-overlayfs", files: "diff"},
	"vfs":            {layers: "vfs/dir"},
}

// buildKitID matches the names that BuildKit gives its layers and snapshots.
var buildKitID = regexp.MustCompile(`^[0-9a-z]{25}$`)

// graph is the store of a graph driver.
type graph struct {
	root   dataDir
	driver string
	// known has the purpose of each layer that Docker has a record of, by the name of its directory.
	known map[string]Item
}

func listGraphDriver(ctx context.Context, root dataDir, driver string, containers map[string]dockerContainer) ([]Item, error) {
	layout, ok := graphLayouts[driver]
	if !ok {
		return []Item{UnmeasurableLayers}, nil
	}
	// A layer's directory is made before its record, so it is read first.
	ids, err := root.subdirs(layout.layers)
	if err != nil {
		return nil, err
	}
	g := graph{root: root, driver: driver, known: map[string]Item{}}
	if err := g.addReadOnlyLayers(ctx, containers); err != nil {
		return nil, err
	}
	if err := g.addWritableLayers(ctx, containers); err != nil {
		return nil, err
	}
	items := []Item{{Kind: Images, InUse: true, Path: root.onHost("image", driver)}} // Docker's records.
	for _, id := range ids {
		item, isKnown := g.known[id]
		switch {
		case id == "l": // Short links to the others.
			continue
		case isKnown:
		case buildKitID.MatchString(id): // It may be a cache mount or a build's context, which change.
			item.Kind = BuildCache
		default: // A crash or a failed removal has left it.
			item.Kind = Layers
		}
		item.Path = root.onHost(layout.layers, id)
		if !item.IsFixed {
			item.Path = path.Join(item.Path, layout.files)
		}
		items = append(items, item)
	}
	return items, nil
}

func (g graph) addReadOnlyLayers(ctx context.Context, containers map[string]dockerContainer) error {
	chains, err := g.root.subdirs("image", g.driver, "layerdb/sha256")
	if err != nil {
		return err
	}
	isUsed, err := g.imageLayers(ctx, containers)
	if err != nil {
		return err
	}
	for _, chain := range chains {
		if err := ctx.Err(); err != nil {
			return err
		}
		id, err := g.root.read("image", g.driver, "layerdb/sha256", chain, "cache-id")
		if err != nil {
			return err
		}
		item := Item{Kind: BuildCache, IsFixed: true}
		if inUse, isImages := isUsed["sha256:"+chain]; isImages {
			item = Item{Kind: Images, InUse: inUse, IsFixed: true}
		}
		g.known[string(id)] = item
	}
	return nil
}

// imageLayers returns the chain id of each layer of each image, and whether a container has it.
func (g graph) imageLayers(ctx context.Context, containers map[string]dockerContainer) (map[string]bool, error) {
	isImageUsed := map[string]bool{}
	for _, c := range containers {
		isImageUsed[c.Image] = true
	}
	images, err := g.root.entries("image", g.driver, "imagedb/content/sha256")
	if err != nil {
		return nil, err
	}
	isUsed := map[string]bool{}
	for _, image := range images {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		content, err := g.root.read("image", g.driver, "imagedb/content/sha256", image.Name())
		if err != nil {
			return nil, err
		}
		var config struct {
			RootFS struct {
				DiffIDs []digest.Digest `json:"diff_ids"`
			}
		}
		_ = json.Unmarshal(content, &config) // Docker, too, does without an image whose file is damaged.
		for _, chain := range identity.ChainIDs(config.RootFS.DiffIDs) {
			isUsed[string(chain)] = isUsed[string(chain)] || isImageUsed["sha256:"+image.Name()]
		}
	}
	return isUsed, nil
}

// addWritableLayers adds each container's, and the one below it in which Docker makes the mount points.
func (g graph) addWritableLayers(ctx context.Context, containers map[string]dockerContainer) error {
	owners, err := g.root.subdirs("image", g.driver, "layerdb/mounts")
	if err != nil {
		return err
	}
	for _, owner := range owners {
		if err := ctx.Err(); err != nil {
			return err
		}
		id, err := g.root.read("image", g.driver, "layerdb/mounts", owner, "mount-id")
		if err != nil {
			return err
		}
		runs := containers[owner].State.Running
		g.known[string(id)] = Item{Kind: Layers, InUse: runs}
		g.known[string(id)+"-init"] = Item{Kind: Layers, InUse: runs, IsFixed: true}
	}
	return nil
}
