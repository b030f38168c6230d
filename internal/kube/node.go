package kube

import (
	"log/slog"

	"container_exporter/internal/kube/api"
	"container_exporter/inventory"
)

// nodeResources translates a node into its counted resources.
type nodeResources struct {
	name    api.NodeName
	logger  *slog.Logger
	missing bool
}

func (n *nodeResources) replace(sink inventory.Sink, all []api.Node) {
	if len(all) == 0 {
		n.remove(sink, api.Node{})
	} else {
		n.put(sink, all[0])
	}
	sink.Replace(nil)
}

func (n *nodeResources) put(sink inventory.Sink, node api.Node) {
	n.missing = false
	sink.SetResources(append([]inventory.Resource{}, node.Resources()...)) // nil would mean that they are not known.
}

func (n *nodeResources) remove(sink inventory.Sink, _ api.Node) {
	if !n.missing {
		n.logger.Warn("The cluster has no such node, check --node-name against kubectl get nodes", "node", n.name)
	}
	n.missing = true
	sink.SetResources(nil)
}
