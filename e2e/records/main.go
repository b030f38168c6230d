// Command records prints this node's containers as the exporter's containerd source
// reports them, in JSON. It makes the containers.json of a fixture.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"container_exporter/internal/node"
	"container_exporter/internal/source/containerd"
	"container_exporter/internal/source/follow"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "records:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	logger := slog.Default()
	socket := follow.Socket{Runtime: node.Containerd, Address: "/run/containerd/containerd.sock"}
	inv := node.New(logger)
	inv.Follow(ctx, socket.Runtime, socket.Address,
		containerd.New(socket, follow.Options{Env: node.EnvPrefixes{"*"}, Logger: logger}))
	inv.Settle(ctx)

	containers := slices.SortedFunc(slices.Values(inv.View().Containers()), func(a, b *node.Container) int {
		return cmp.Compare(a.LastingName(), b.LastingName())
	})
	if len(containers) == 0 {
		return fmt.Errorf("no containers at %s", socket.Address)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(containers)
}
