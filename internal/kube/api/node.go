package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"container_exporter/internal/node"
)

// JSONPatch is the media type of the patches that [Client.PatchNodeStatus] sends.
const JSONPatch = "application/json-patch+json"

// NodeName is a validated node name, which is safe to use in a path or a selector.
type NodeName string

// ParseNodeName validates a name from the command line. Like the kubelet, it converts it to lower case.
func ParseNodeName(typed string) (NodeName, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if name == "" {
		return "", errors.New("--node-name is missing: give a name that kubectl get nodes shows")
	}
	if len(content.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("--node-name %q is not a node's name: give one that kubectl get nodes shows", typed)
	}
	return NodeName(name), nil
}

// StatusPath returns the path of the node's status on the API server.
func (n NodeName) StatusPath() string { return "/api/v1/nodes/" + string(n) + "/status" }

// Node is the part of a Node object that the exporter reads.
type Node struct {
	Metadata Metadata `json:"metadata"`
	Status   struct {
		Capacity    Counts `json:"capacity"`
		Allocatable Counts `json:"allocatable"`
	} `json:"status"`
}

// NodeNamed selects one node, or none.
func NodeNamed(name NodeName) Selection[Node] {
	return Selection[Node]{resource: "nodes", fields: "metadata.name=" + string(name)}
}

// NodesLabelled selects the nodes that match a label selector, or all if it is empty.
func NodesLabelled(selector string) Selection[Node] {
	return Selection[Node]{resource: "nodes", labels: selector}
}

// Meta returns the node's metadata.
func (n Node) Meta() Metadata { return n.Metadata }

// Resources returns the node's counted resources, sorted by name. It includes those that are only
// in allocatable, because that is what the scheduler uses.
func (n Node) Resources() []node.Resource {
	capacity, allocatable := n.Status.Capacity, n.Status.Allocatable
	names := slices.AppendSeq(slices.Collect(maps.Keys(capacity)), maps.Keys(allocatable))
	slices.Sort(names)
	var resources []node.Resource
	for _, name := range slices.Compact(names) {
		resources = append(resources, node.Resource{Name: name, Capacity: capacity.Of(name), Allocatable: allocatable.Of(name)})
	}
	return resources
}

// PatchNodeStatus applies a JSON patch atomically. It is the only call that changes a cluster.
func (c *Client) PatchNodeStatus(ctx context.Context, name NodeName, patch []byte) error {
	r := request{
		verb: "patch", resource: "nodes/status", timeout: bodyTimeout,
		method: http.MethodPatch, path: name.StatusPath(), body: patch, bodyType: JSONPatch,
	}
	body, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer body.close()
	var patched Node
	if err := body.Decode(&patched); err != nil {
		return r.unreadable(err)
	}
	return nil
}
