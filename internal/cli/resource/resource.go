// Package resource holds the subcommands that set, remove and list the counted
// resources of Kubernetes nodes. Nothing else in the exporter writes to a cluster.
package resource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
	"container_exporter/internal/status"
)

// Options are the flags that the subcommands share. With neither Kubeconfig nor
// InCluster, the cluster is found as kubectl finds it.
type Options struct {
	Kubeconfig, Context string
	InCluster           bool
	// NodeName chooses one node, and Selector those with some labels.
	NodeName, Selector string
	// DryRun prints the requests that would change the nodes, and sends none.
	DryRun, JSON   bool
	Stdout, Stderr io.Writer
}

// Set sets the nodes' capacities from NAME=QUANTITY arguments, atomically for each node.
func Set(ctx context.Context, options Options, args []string) error {
	wanted, err := parseAssignments(args)
	switch {
	case err != nil:
		return err
	case len(wanted) == 0:
		return errors.New("nothing to set: give NAME=QUANTITY, such as example.com/dongle=3")
	}
	return options.apply(ctx, change{capacities: wanted, operations: setOperations(wanted)})
}

// Remove removes the named resources from the nodes, atomically for each node.
func Remove(ctx context.Context, options Options, args []string) error {
	unwanted, err := parseNames(args)
	switch {
	case err != nil:
		return err
	case len(unwanted) == 0:
		return errors.New("nothing to remove: give a name that resource list shows")
	}
	return options.apply(ctx, change{capacities: unwanted, operations: removeOperations(unwanted.names()), removes: true})
}

// change is what is done to each node.
type change struct {
	capacities
	operations []operation
	removes    bool
}

// result is what became of one resource of one node.
type result struct {
	Node     api.NodeName `json:"node"`
	Name     string       `json:"name"`
	Outcome  string       `json:"outcome"`
	Capacity int64        `json:"capacity"`
}

// apply goes on after a node that fails, so that one cannot keep the change from the others.
func (o Options) apply(ctx context.Context, ch change) error {
	c, nodes, err := o.nodesToChange(ctx, ch)
	if err != nil {
		return err
	}
	if o.DryRun {
		return o.printRequests(nodes, ch)
	}
	results := []result{}
	failed := 0
	for _, n := range nodes {
		switch err := c.patch(ctx, n.name, ch.operations); {
		case err == nil:
			results = append(results, ch.resultsOn(n)...)
		case c.name != "", errors.Is(err, fs.ErrPermission) && len(results) == 0, ctx.Err() != nil && len(results) == 0:
			return err
		default:
			failed++
			fmt.Fprintf(o.Stderr, "%s: not changed: %s\n", n.name, status.SafeText(err.Error()))
		}
	}
	err = o.printResults(results)
	o.warnOfHolders(ctx, c, results)
	if failed > 0 {
		return fmt.Errorf("%d of %d nodes were not changed; running this again is safe", failed, len(nodes))
	}
	return err
}

// nodesToChange lists a named node only to detect a mistyped resource, so a role that may not
// list nodes can still change one. A dry run for a named node needs no cluster.
func (o Options) nodesToChange(ctx context.Context, ch change) (cluster, []target, error) {
	c, err := o.target(false)
	named := []target{{name: c.name}}
	if err != nil || o.DryRun && c.name != "" {
		return c, named, err
	}
	if err := o.connect(&c); err != nil || c.name != "" && !ch.removes {
		return c, named, err
	}
	nodes, err := c.nodes(ctx)
	if c.name != "" && errors.Is(err, fs.ErrPermission) {
		return c, named, nil
	}
	return c, nodes, err
}

func (ch change) resultsOn(n target) (results []result) {
	for _, name := range ch.names() {
		outcome := "set"
		if ch.removes {
			outcome = "removed"
			if n.isListed && !slices.ContainsFunc(n.resources, func(r node.Resource) bool { return r.Name == name }) {
				outcome = "was not set"
			}
		}
		results = append(results, result{Node: n.name, Name: name, Outcome: outcome, Capacity: ch.capacities[name]})
	}
	return results
}

func (o Options) printResults(results []result) error {
	if o.JSON {
		return status.PrintJSON(o.Stdout, results)
	}
	for _, r := range results {
		if r.Outcome == "set" {
			r.Outcome = fmt.Sprint("set to ", r.Capacity)
		}
		fmt.Fprintf(o.Stdout, "%s: %s %s\n", r.Node, r.Name, r.Outcome)
	}
	return nil
}

func (o Options) printRequests(nodes []target, ch change) error {
	type request struct {
		Path  string      `json:"path"`
		Patch []operation `json:"patch"`
	}
	var requests []request
	for _, n := range nodes {
		requests = append(requests, request{Path: n.name.StatusPath(), Patch: ch.operations})
	}
	if o.JSON {
		return status.PrintJSON(o.Stdout, requests)
	}
	for _, r := range requests {
		fmt.Fprintf(o.Stdout, "PATCH %s\nContent-Type: %s\n\n%s\n", r.Path, api.JSONPatch, encode(r.Patch))
	}
	return nil
}

// warnOfHolders warns if pods hold more than the new capacity. The change is already applied, so
// errors are only warnings.
func (o Options) warnOfHolders(ctx context.Context, c cluster, results []result) {
	held, err := c.holders(ctx)
	if err != nil {
		fmt.Fprintf(o.Stderr, "warning: pods may hold more than a node now has: %s\n", status.SafeText(err.Error()))
		return
	}
	for _, r := range results {
		if holders := held[r.Node][r.Name]; holders.total() > r.Capacity {
			fmt.Fprintf(o.Stderr, "warning: %s now has %d of %s, but pods hold %d and are not evicted: %s\n", r.Node, r.Capacity, r.Name, holders.total(), holders)
		}
	}
}
