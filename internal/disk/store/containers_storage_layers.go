package store

import (
	"slices"
	"strings"
)

// layerUse is what a layer is kept for.
type layerUse struct {
	kind  Kind
	inUse bool
}

// layerUses has each layer that an image or a container has. A container's own is of the kind [Layers].
func (d *driverContents) layerUses() map[string]layerUse {
	var ofImages, ofCache, ofContainers []string
	usedImages := map[string]bool{}
	for _, c := range d.containers {
		usedImages[c.Image] = true
		ofContainers = append(ofContainers, c.Layer)
	}
	used := slices.Clone(ofContainers)
	for _, image := range d.images {
		tops := append([]string{image.Layer}, image.MappedLayers...)
		if image.isIntermediate() {
			ofCache = append(ofCache, tops...)
		} else {
			ofImages = append(ofImages, tops...)
		}
		if usedImages[image.ID] {
			used = append(used, tops...)
		}
	}

	inUse := d.withParents(used)
	uses := map[string]layerUse{}
	// Each kind replaces the ones before it.
	for id := range inUse {
		uses[id] = layerUse{kind: Images, inUse: true}
	}
	for id := range d.withParents(ofCache) {
		uses[id] = layerUse{kind: BuildCache, inUse: inUse[id]}
	}
	for id := range d.withParents(ofImages) {
		uses[id] = layerUse{kind: Images, inUse: inUse[id]}
	}
	for _, id := range ofContainers {
		uses[id] = layerUse{kind: Layers}
	}
	return uses
}

func (d *driverContents) withParents(layers []string) map[string]bool {
	all := map[string]bool{}
	for _, id := range layers {
		for ; id != "" && !all[id]; id = d.parents[id] {
			all[id] = true
		}
	}
	return all
}

// isIntermediate is true of a step of a build, which has had no name but the one that Buildah commits it under.
func (i *storedImage) isIntermediate() bool {
	isChosen := func(name string) bool { return !strings.HasSuffix(name, "-tmp:latest") }
	return len(i.Names) == 0 && len(i.PastNames) > 0 && !slices.ContainsFunc(i.PastNames, isChosen)
}
