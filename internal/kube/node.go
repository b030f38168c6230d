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

func (n *nodeResources) replace(sink node.Sink, all []api.Node) {
	if len(all) == 0 {
		n.remove(sink, api.Node{})
	} else {
		n.put(sink, all[0])
	}
	sink.Replace(nil)
}

func (n *nodeResources) put(sink node.Sink, described api.Node) {
	n.missing = false
	sink.SetResources(append([]node.Resource{}, described.Resources()...)) // nil would mean that they are not known.
}

func (n *nodeResources) remove(sink node.Sink, _ api.Node) {
	if !n.missing {
		n.logger.Warn("The cluster has no such node, check --node-name against kubectl get nodes", "node", n.name)
	}
	n.missing = true
	sink.SetResources(nil)
}
