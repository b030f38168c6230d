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

// container is one element of containers.json.
type container struct {
	*node.Record
	PID int
}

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
	source := containerd.New(socket, follow.Options{Env: node.EnvPrefixes{"*"}, Logger: logger})
	n := node.New(node.Config{Logger: logger})
	feed := n.AddFeed(node.Endpoint{Runtime: socket.Runtime, Address: socket.Address})
	go follow.Supervise(ctx, feed, source)
	n.Settle(ctx)

	var containers []container
	for _, c := range n.Snapshot().Containers() {
		containers = append(containers, container{Record: c.Record, PID: c.PID()})
	}
	slices.SortFunc(containers, func(a, b container) int { return cmp.Compare(a.LastingName(), b.LastingName()) })
	if len(containers) == 0 {
		return fmt.Errorf("no containers at %s", socket.Address)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(containers)
}
