// Command image writes an OCI image layout with one image for each architecture. It does what
// the Dockerfile's last stage does, without a builder that can make images for several platforms.
//
//	image LAYOUT VERSION ARCH=LAYER.tar...
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: image LAYOUT VERSION ARCH=LAYER.tar ARCH=LAYER.tar")
	}
	dir, version := args[0], args[1]
	var index v1.ImageIndex = empty.Index
	for _, arg := range args[2:] {
		arch, layer, _ := strings.Cut(arg, "=")
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := newImage(platform, layer, version)
		if err != nil {
			return fmt.Errorf("%s: %w", arch, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": version}))
}

func newImage(platform v1.Platform, layerFile, version string) (v1.Image, error) {
	layer, err := tarball.LayerFromFile(layerFile, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint:   []string{"/bin/container_exporter"},
			Env:          []string{"PATH=/bin"},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			Healthcheck: &v1.HealthConfig{
				Test:     []string{"CMD", "/bin/container_exporter", "healthcheck"},
				Interval: 30 * time.Second, Timeout: 10 * time.Second, StartPeriod: 10 * time.Second,
			},
			Labels: map[string]string{
				"org.opencontainers.image.title":       "container_exporter",
				"org.opencontainers.image.description": "Prometheus exporter for containers' cgroups",
				"org.opencontainers.image.version":     version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
