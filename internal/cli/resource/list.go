package resource

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"container_exporter/internal/kube/api"
	"container_exporter/internal/node"
	"container_exporter/internal/status"
)

// row is one resource of one node.
type row struct {
	Node api.NodeName `json:"node"`
	status.Resource
	Free    int64 `json:"free"`
	holders holders
}

// List prints the counted resources that args name, and their holders. With no args, it prints all
// that a node has or that a pod there still holds.
func List(ctx context.Context, options Options, args []string) error {
	named, err := parseNames(args)
	if err != nil {
		return err
	}
	c, err := options.target(true)
	if err == nil {
		err = options.connect(&c)
	}
	if err != nil {
		return err
	}
	nodes, err := c.nodes(ctx)
	if err != nil {
		return err
	}
	held, err := c.holders(ctx)
	if err != nil {
		return err
	}
	rows := []row{}
	for _, n := range nodes {
		rows = append(rows, rowsOf(n, held[n.name], named.names())...)
	}
	switch {
	case options.JSON:
		return status.PrintJSON(options.Stdout, rows)
	case len(rows) == 0:
		subject := "the nodes have"
		if c.name != "" {
			subject = string(c.name) + " has"
		}
		fmt.Fprintf(options.Stderr, "%s no counted resources: add one with resource set NAME=QUANTITY\n", subject)
		return nil
	}
	return printTable(options.Stdout, rows, c.name == "")
}

func rowsOf(n target, held map[string]holders, names []string) (rows []row) {
	all := map[string]node.Resource{}
	for name := range held {
		all[name] = node.Resource{}
	}
	for _, r := range n.resources {
		all[r.Name] = r
	}
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(all))
	}
	for _, name := range names {
		r := status.Resource{Name: name, Capacity: all[name].Capacity, Allocatable: all[name].Allocatable, Requested: held[name].total(), Holders: []status.Holder{}}
		for _, h := range held[name] {
			r.Holders = append(r.Holders, status.Holder{Name: h.Holder, Quantity: h.Quantity})
		}
		rows = append(rows, row{Node: n.name, Resource: r, Free: max(r.Allocatable-r.Requested, 0), holders: held[name]})
	}
	return rows
}

func printTable(out io.Writer, rows []row, withNodes bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if withNodes {
		fmt.Fprint(table, "NODE\t")
	}
	fmt.Fprintln(table, "RESOURCE\tCAPACITY\tALLOCATABLE\tREQUESTED\tFREE\tHOLDERS")
	for _, r := range rows {
		if withNodes {
			fmt.Fprint(table, status.SafeText(string(r.Node)), "\t")
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%s\n", status.SafeText(r.Name), r.Capacity, r.Allocatable, r.Requested, r.Free, cmp.Or(r.holders.String(), "-"))
	}
	return table.Flush()
}
