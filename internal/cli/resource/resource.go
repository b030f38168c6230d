// Package resource holds the subcommands that set, remove and list the counted
// resources of a Kubernetes node. Nothing else in the exporter writes to a cluster.
package resource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/report"
	"container_exporter/inventory"
)

// Options are the flags that the subcommands share. With neither Kubeconfig nor
// InCluster, the cluster is found as kubectl finds it.
type Options struct {
	Kubeconfig, NodeName string
	InCluster            bool
	// DryRun prints the request that would change the node, and sends nothing.
	DryRun         bool
	Stdout, Stderr io.Writer
}

// Set atomically sets the node's capacities from NAME=QUANTITY arguments.
func Set(ctx context.Context, options Options, args []string) error {
	wanted, err := parseAssignments(args)
	switch {
	case err != nil:
		return err
	case len(wanted) == 0:
		return errors.New("nothing to set: give NAME=QUANTITY, such as example.com/dongle=3")
	case options.DryRun:
		return options.printRequest(setOperations(wanted))
	}
	n, err := options.connect()
	if err != nil {
		return err
	}
	if err := n.patch(ctx, setOperations(wanted)); err != nil {
		return err
	}
	for _, name := range wanted.names() {
		fmt.Fprintf(options.Stdout, "%s: %s set to %d\n", n.name, name, wanted[name])
	}
	options.warnOfHolders(ctx, n, wanted)
	return nil
}

// Remove atomically removes the named resources from the node.
func Remove(ctx context.Context, options Options, args []string) error {
	unwanted, err := parseNames(args)
	switch {
	case err != nil:
		return err
	case len(unwanted) == 0:
		return errors.New("nothing to remove: give a name that resource list shows")
	case options.DryRun:
		return options.printRequest(removeOperations(unwanted.names()))
	}
	n, err := options.connect()
	if err != nil {
		return err
	}
	// This list only detects a mistyped name, so a role that may not list nodes can still remove.
	had, listErr := n.resources(ctx)
	if listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
		return listErr
	}
	if err := n.patch(ctx, removeOperations(unwanted.names())); err != nil {
		return err
	}
	for _, name := range unwanted.names() {
		outcome := "removed"
		if listErr == nil && !slices.ContainsFunc(had, func(r inventory.Resource) bool { return r.Name == name }) {
			outcome = "was not set"
		}
		fmt.Fprintf(options.Stdout, "%s: %s %s\n", n.name, name, outcome)
	}
	options.warnOfHolders(ctx, n, unwanted)
	return nil
}

func (o Options) printRequest(operations []operation) error {
	name, err := api.ParseNodeName(o.NodeName)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(o.Stdout, "PATCH %s\nContent-Type: %s\n\n%s\n", name.StatusPath(), api.JSONPatch, encode(operations))
	return err
}

// warnOfHolders warns if pods hold more than the new capacity. The change is already applied, so
// errors are only warnings.
func (o Options) warnOfHolders(ctx context.Context, n node, now capacities) {
	held, err := n.holders(ctx)
	if err != nil {
		fmt.Fprintf(o.Stderr, "warning: pods may hold more than the node now has: %s\n", report.SafeText(err.Error()))
		return
	}
	for _, name := range now.names() {
		if total := held[name].total(); total > now[name] {
			fmt.Fprintf(o.Stderr, "warning: %s now has %d of %s, but pods hold %d and are not evicted: %s\n",
				n.name, now[name], name, total, held[name])
		}
	}
}
