// Package kube watches the API server for what the runtimes do not know: why a container is
// waiting, which pods are unscheduled, and which pods hold the node's counted resources.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"container_exporter/internal/kube/api"
	"container_exporter/inventory"
)

// Config selects the API server and the objects to watch.
type Config struct {
	Kubeconfig string
	InCluster  bool
	// NodeName is the node whose pods are watched, if any.
	NodeName string
	// UnscheduledPods watches the whole cluster's pods that have no node.
	UnscheduledPods bool
	// Resources watches the node itself too.
	Resources bool
}

// Follow updates the inventory in the background until ctx is done. It fails only for an invalid
// config; errors from the API server are retried. Without Kubeconfig or InCluster it does nothing.
func Follow(ctx context.Context, inv *inventory.Inventory, config Config, logger *slog.Logger) error {
	if config.Kubeconfig == "" && !config.InCluster {
		if config.UnscheduledPods {
			return errors.New("--kube.unscheduled-pods needs the API server: give --kubeconfig or --kube.in-cluster")
		}
		return nil
	}
	var node api.NodeName
	if config.NodeName != "" || !config.UnscheduledPods {
		var err error
		if node, err = api.ParseNodeName(config.NodeName); err != nil {
			return err
		}
	}
	client, err := api.NewClient(api.Credentials{Kubeconfig: config.Kubeconfig, InCluster: config.InCluster}, logger)
	if err != nil {
		return err
	}

	follow := func(what string, source inventory.Source) {
		inv.Follow(ctx, inventory.Kubernetes, fmt.Sprintf("%s (%s)", client.Server(), what), source)
	}
	if node != "" {
		follow("pods of "+string(node), newSource(client, api.PodsOn(node), newNodePods()))
	}
	if node != "" && config.Resources {
		follow("node "+string(node), newSource(client, api.NodeNamed(node), &nodeResources{name: node, logger: logger}))
	}
	if config.UnscheduledPods {
		follow("unscheduled pods", newSource(client, api.UnscheduledPods(), unscheduledPods{}))
	}
	return nil
}
