package kube

import (
	"log/slog"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
)

// nodeResources translates a node into its counted resources.
type nodeResources struct {
	name    api.NodeName
	logger  *slog.Logger
	missing bool
}

func (n *nodeResources) replace(all []api.Node) []node.Event {
	if len(all) == 0 {
		return n.remove(api.Node{})
	}
	return n.put(all[0])
}

func (n *nodeResources) put(described api.Node) []node.Event {
	n.missing = false
	return []node.Event{node.ResourcesChanged{All: described.Resources()}}
}

func (n *nodeResources) remove(api.Node) []node.Event {
	if !n.missing {
		n.logger.Warn("The cluster has no such node, check --node-name against kubectl get nodes", "node", n.name)
	}
	n.missing = true
	return []node.Event{node.ResourcesChanged{Unknown: true}}
}
