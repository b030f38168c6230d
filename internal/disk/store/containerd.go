package store

import (
	"context"
	"errors"

	"container_exporter/internal/host"
	"container_exporter/internal/node"
)

func listContainerd(context.Context, node.Store, host.Paths, *node.Snapshot) ([]Item, error) {
	return nil, errors.ErrUnsupported
}
