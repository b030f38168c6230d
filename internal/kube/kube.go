// Package kube watches the API server for what the runtimes do not know: why a container is
// waiting, which pods are unscheduled, and which pods hold the node's counted resources. It also
// asks who may scrape.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
	"container_exporter/internal/source/follow"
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
	// Workloads has each pod's workload named.
	Workloads bool
}

// HasServer tells whether an API server is to be asked.
func (c Config) HasServer() bool { return c.Kubeconfig != "" || c.InCluster }

// connect returns no node for a replica that watches only unscheduled pods.
func (c Config) connect(logger *slog.Logger) (*api.Client, api.NodeName, error) {
	var name api.NodeName
	if c.NodeName != "" || !c.UnscheduledPods {
		parsed, err := api.ParseNodeName(c.NodeName)
		if err != nil {
			return nil, "", err
		}
		name = parsed
	}
	client, err := api.NewClient(api.Credentials{Kubeconfig: c.Kubeconfig, InCluster: c.InCluster}, logger)
	return client, name, err
}

// MayListEvents asks the API server whether the exporter has the permission that some causes need.
func MayListEvents(ctx context.Context, config Config, logger *slog.Logger) (bool, error) {
	client, _, err := config.connect(logger)
	if err != nil {
		return false, err
	}
	return client.MayListEvents(ctx)
}

// Follow adds a feed to the node for each watch, and runs them in the background. wait returns once ctx
// has ended and they have stopped. It fails only for an invalid config; errors from the API server are
// retried. Without Kubeconfig or InCluster it does nothing.
func Follow(ctx context.Context, n *node.Node, config Config, logger *slog.Logger) (wait func(), err error) {
	if !config.HasServer() {
		if config.UnscheduledPods {
			return nil, errors.New("--kube.unscheduled-pods needs the API server: give --kubeconfig or --kube.in-cluster")
		}
		if config.Workloads {
			return nil, errors.New("--kube.workload-labels needs the API server: give --node-name, with --kubeconfig or --kube.in-cluster")
		}
		if config.NodeName != "" {
			logger.Warn("--node-name has no effect without the API server", "remedy", "add --kubeconfig or --kube.in-cluster")
		}
		return func() {}, nil
	}
	client, name, err := config.connect(logger)
	if err != nil {
		return nil, err
	}
	var watching sync.WaitGroup
	start := func(what string, namesWorkloads bool, connect func(context.Context, node.Sink) error) {
		address := fmt.Sprintf("%s (%s)", client.Server(), what)
		feed := n.AddFeed(node.Endpoint{Runtime: node.Kubernetes, Address: address, NamesWorkloads: namesWorkloads})
		watching.Go(func() { follow.Reconnect(ctx, feed, connect) })
	}
	if name != "" {
		start("pods of "+string(name), config.Workloads, newPodSource(client, name).connect)
	}
	if name != "" && config.Resources {
		start("node "+string(name), false, newSource(client, api.NodeNamed(name), &nodeResources{name: name, logger: logger}).connect)
	}
	if config.UnscheduledPods {
		start("unscheduled pods", config.Workloads, newSource(client, api.UnscheduledPods(), unscheduledPods{}).connect)
	}
	return watching.Wait, nil
}
