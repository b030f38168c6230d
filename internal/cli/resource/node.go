package resource

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strings"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/report"
	"container_exporter/inventory"
)

// node is a node on an API server.
type node struct {
	client *api.Client
	name   api.NodeName
}

func (o Options) connect() (node, error) {
	name, err := api.ParseNodeName(o.NodeName)
	if err != nil {
		return node{}, err
	}
	client, err := api.NewClient(api.Credentials{Kubeconfig: o.Kubeconfig, InCluster: o.InCluster}, slog.New(slog.DiscardHandler))
	return node{client, name}, err
}

func (n node) patch(ctx context.Context, operations []operation) error {
	err := n.client.PatchNodeStatus(ctx, n.name, encode(operations))
	switch {
	case api.HasStatus(err, http.StatusNotFound):
		return n.notFound()
	case api.HasStatus(err, http.StatusUnprocessableEntity):
		return fmt.Errorf("%w (a node has no capacity to change until its kubelet has reported)", err)
	}
	return err
}

func (n node) resources(ctx context.Context) ([]inventory.Resource, error) {
	found, _, err := api.NodeNamed(n.name).List(ctx, n.client, api.Latest)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, n.notFound()
	}
	return found[0].Resources(), nil
}

func (n node) notFound() error {
	return fmt.Errorf("node %q not found at %s: check --node-name against kubectl get nodes", n.name, n.client.Server())
}

// holders returns the holders of each resource, by resource name.
func (n node) holders(ctx context.Context) (map[string]holders, error) {
	pods, _, err := api.PodsOn(n.name).List(ctx, n.client, api.Latest)
	if err != nil {
		return nil, err
	}
	held := map[string]holders{}
	for _, pod := range pods {
		for _, holding := range pod.Holdings() {
			held[holding.Resource] = append(held[holding.Resource], holding)
		}
	}
	return held, nil
}

// holders are the holdings of one resource.
type holders []inventory.Holding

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
		each = append(each, fmt.Sprintf("%s (%d)", report.SafeText(holding.Holder), holding.Quantity))
	}
	return strings.Join(each, ", ")
}
