// Package runtimes connects an inventory to the sources that the command line asks for.
package runtimes

import (
	"context"
	"log/slog"

	"container_exporter/internal/config"
	"container_exporter/internal/containerd"
	"container_exporter/internal/docker"
	"container_exporter/internal/kube"
	"container_exporter/internal/sockets"
	"container_exporter/inventory"
)

// Follow feeds the inventory in the background until ctx ends, from the runtimes that
// are there now or come later. It fails only for a fault in the settings.
func Follow(ctx context.Context, inv *inventory.Inventory, settings *config.Config, rootfs string, logger *slog.Logger) error {
	search := sockets.Config{
		Rootfs: rootfs,
		Given: map[inventory.Runtime][]string{
			inventory.Containerd: settings.Containerd.Addresses,
			inventory.Docker:     settings.Docker.Addresses,
		},
		Logger: logger,
	}
	if settings.Containerd.Enabled {
		search.Runtimes = append(search.Runtimes, inventory.Containerd)
	}
	if settings.Docker.Enabled {
		search.Runtimes = append(search.Runtimes, inventory.Docker)
	}
	if err := search.Check(); err != nil {
		return err
	}

	apiServer := settings.Kube
	apiServer.Logger = logger
	if err := kube.Follow(ctx, inv, apiServer); err != nil {
		return err
	}
	sockets.Watch(ctx, search, func(socket sockets.Socket) {
		inv.Follow(ctx, socket.Runtime, socket.Address, newSource(socket, settings, logger))
	})
	return nil
}

func newSource(socket sockets.Socket, settings *config.Config, logger *slog.Logger) inventory.Source {
	if socket.Runtime == inventory.Docker {
		return docker.New(socket, docker.Config{Env: settings.Docker.Env, Logger: logger})
	}
	return containerd.New(socket, containerd.Config{Namespaces: settings.ContainerdNamespaces, Env: settings.Containerd.Env, Logger: logger})
}
