package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
	"container_exporter/internal/status"
)

// cluster is an API server, and the nodes that a command is about.
type cluster struct {
	client *api.Client
	// name is set if one node was named. If not, selector chooses them.
	name     api.NodeName
	selector string
}

// target is one node's counted resources.
type target struct {
	name      api.NodeName
	resources []node.Resource
	// isListed is false for a named node whose resources the user may not list.
	isListed bool
}

// target checks which nodes the options choose. With allByDefault, they need choose none.
func (o Options) target(allByDefault bool) (c cluster, err error) {
	c.selector = strings.TrimSpace(o.Selector)
	switch {
	case o.NodeName != "" && c.selector != "":
		return c, errors.New("--node-name and --selector exclude each other: give one")
	case o.NodeName != "":
		c.name, err = api.ParseNodeName(o.NodeName)
	case c.selector == "" && !allByDefault:
		return c, errors.New("no node is chosen: give --node-name, or --selector, as in --selector=kubernetes.io/os=linux")
	default:
		_, err = labels.Parse(c.selector)
		if err != nil {
			err = fmt.Errorf("--selector %q is no label selector, such as pool=gpu: %w", c.selector, err)
		}
	}
	return c, err
}

func (o Options) connect(c *cluster) (err error) {
	c.client, err = api.NewClient(api.Credentials{Kubeconfig: o.Kubeconfig, InCluster: o.InCluster, Context: o.Context}, slog.New(slog.DiscardHandler))
	return err
}

// nodes returns the chosen nodes, by name. It fails if there is none.
func (c cluster) nodes(ctx context.Context) (nodes []target, err error) {
	selection := api.NodesLabelled(c.selector)
	if c.name != "" {
		selection = api.NodeNamed(c.name)
	}
	found, _, err := selection.List(ctx, c.client, api.Latest)
	for _, n := range found {
		nodes = append(nodes, target{name: api.NodeName(n.Metadata.Name), resources: n.Resources(), isListed: true})
	}
	slices.SortFunc(nodes, func(a, b target) int { return cmp.Compare(a.name, b.name) })
	switch {
	case err != nil || len(nodes) > 0:
		return nodes, err
	case c.name != "":
		return nil, c.notFound(c.name)
	}
	return nil, fmt.Errorf("no node at %s matches %q: check --selector against kubectl get nodes --show-labels", c.client.Server(), c.selector)
}

func (c cluster) patch(ctx context.Context, name api.NodeName, operations []operation) error {
	err := c.client.PatchNodeStatus(ctx, name, encode(operations))
	switch {
	case api.HasStatus(err, http.StatusNotFound):
		return c.notFound(name)
	case api.HasStatus(err, http.StatusUnprocessableEntity):
		return fmt.Errorf("%w (a node has no capacity to change until its kubelet has reported)", err)
	}
	return err
}

func (c cluster) notFound(name api.NodeName) error {
	return fmt.Errorf("node %q not found at %s: check --node-name against kubectl get nodes", name, c.client.Server())
}

// holders returns the holders of each resource, by node and resource name.
func (c cluster) holders(ctx context.Context) (map[api.NodeName]map[string]holders, error) {
	selection := api.UnfinishedPods()
	if c.name != "" {
		selection = api.PodsOn(c.name)
	}
	pods, _, err := selection.List(ctx, c.client, api.Latest)
	held := map[api.NodeName]map[string]holders{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		for _, holding := range pod.Holdings() {
			if held[node] == nil {
				held[node] = map[string]holders{}
			}
			held[node][holding.Resource] = append(held[node][holding.Resource], holding)
		}
	}
	return held, err
}

// holders are the holdings of one resource.
type holders []node.Holding

func (h holders) total() int64 {
	var total int64
	for _, holding := range h {
		total += min(holding.Quantity, math.MaxInt64-total)
	}
	return total
}

func (h holders) String() string {
	var each []string
	for _, holding := range h {
		each = append(each, fmt.Sprintf("%s (%d)", status.SafeText(holding.Holder), holding.Quantity))
	}
	return strings.Join(each, ", ")
}
