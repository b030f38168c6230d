// Package kube watches the API server for what the runtimes do not know: why a container is
// waiting, which pods are unscheduled, and which pods hold the node's counted resources. It also
// asks who may scrape.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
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

// HasServer tells whether an API server is to be asked.
func (c Config) HasServer() bool { return c.Kubeconfig != "" || c.InCluster }

// connect returns no node for a replica that watches only unscheduled pods.
func (c Config) connect(logger *slog.Logger) (client *api.Client, node api.NodeName, err error) {
	if c.NodeName != "" || !c.UnscheduledPods {
		if node, err = api.ParseNodeName(c.NodeName); err != nil {
			return nil, "", err
		}
	}
	client, err = api.NewClient(api.Credentials{Kubeconfig: c.Kubeconfig, InCluster: c.InCluster}, logger)
	return client, node, err
}

// Follow updates the inventory in the background until ctx is done. It fails only for an invalid
// config; errors from the API server are retried. Without Kubeconfig or InCluster it does nothing.
func Follow(ctx context.Context, inv *node.Inventory, config Config, logger *slog.Logger) error {
	if !config.HasServer() {
		if config.UnscheduledPods {
			return errors.New("--kube.unscheduled-pods needs the API server: give --kubeconfig or --kube.in-cluster")
		}
		if config.NodeName != "" {
			logger.Warn("--node-name has no effect without the API server", "remedy", "add --kubeconfig or --kube.in-cluster")
		}
		return nil
	}
	client, name, err := config.connect(logger)
	if err != nil {
		return err
	}
	follow := func(what string, source node.Source) {
		inv.Follow(ctx, node.Kubernetes, fmt.Sprintf("%s (%s)", client.Server(), what), source)
	}
	if name != "" {
		follow("pods of "+string(name), newSource(client, api.PodsOn(name), newNodePods()))
	}
	if name != "" && config.Resources {
		follow("node "+string(name), newSource(client, api.NodeNamed(name), &nodeResources{name: name, logger: logger}))
	}
	if config.UnscheduledPods {
		follow("unscheduled pods", newSource(client, api.UnscheduledPods(), unscheduledPods{}))
	}
	return nil
}
