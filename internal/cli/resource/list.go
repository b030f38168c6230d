package resource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"

	"container_exporter/internal/report"
	"container_exporter/inventory"
)

// List prints the counted resources that args name, and their holders. With no args, it prints all
// that the node has or that a pod still holds.
func List(ctx context.Context, options Options, args []string) error {
	named, err := parseNames(args)
	if err != nil {
		return err
	}
	n, err := options.connect()
	if err != nil {
		return err
	}
	resources, err := n.resources(ctx)
	if err != nil {
		return err
	}
	held, err := n.holders(ctx)
	if err != nil {
		return err
	}

	rows := map[string]inventory.Resource{}
	for name := range held {
		rows[name] = inventory.Resource{}
	}
	for _, r := range resources {
		rows[r.Name] = r
	}
	names := named.names()
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(rows))
	}
	if len(names) == 0 {
		fmt.Fprintf(options.Stderr, "%s has no counted resources: add one with resource set NAME=QUANTITY\n", n.name)
		return nil
	}

	table := tabwriter.NewWriter(options.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESOURCE\tCAPACITY\tALLOCATABLE\tREQUESTED\tFREE\tHOLDERS")
	for _, name := range names {
		r, requested := rows[name], held[name].total()
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%s\n", report.SafeText(name),
			r.Capacity, r.Allocatable, requested, max(r.Allocatable-requested, 0), cmp.Or(held[name].String(), "-"))
	}
	return table.Flush()
}
