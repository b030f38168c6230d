package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/report"
)

// writeTable gives each condition a line that names its container, so that grep finds both.
func writeTable(out io.Writer, node report.Node, order report.Order) error {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(report.SafeText(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}

	containers, unwell := report.UnwellFirst(node.Containers)
	order.Sort(containers)
	if len(containers) > 0 {
		row("NAME", "STATE", "RESTARTS", "CPU", "MEMORY", "DISK", "CONDITION", "REASON", "MESSAGE")
	}
	for _, c := range containers {
		conditions := c.Conditions
		if len(conditions) == 0 {
			conditions = make([]report.Condition, 1)
		}
		for _, condition := range conditions {
			row(c.Name, c.State, strconv.Itoa(c.Restarts), cpu(c), memory(c), diskUse(c), condition.Type, condition.Reason, condition.Message)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(containers) > 0 {
		text.WriteString("\n")
	}

	fmt.Fprintf(&text, "%s, %d unwell.\n", report.Count(len(containers), "container"), unwell)
	if len(node.Runtimes) == 0 {
		text.WriteString("The exporter knows no runtime; container_exporter doctor says why.\n")
	}
	for _, runtime := range node.Runtimes {
		if !runtime.Up {
			line := fmt.Sprintf("%s at %s is down, so this may be out of date: %s", runtime.Name, runtime.Address, cmp.Or(runtime.Error, "no answer yet"))
			fmt.Fprintln(&text, report.SafeText(line))
		}
	}
	_, err := text.WriteTo(out)
	return err
}

func cpu(c report.Container) string {
	if c.CPUCores == nil {
		return ""
	}
	return report.Cores(*c.CPUCores)
}

func memory(c report.Container) string {
	switch {
	case c.MemoryBytes == nil:
		return ""
	case c.MemoryLimitBytes == nil || *c.MemoryLimitBytes == 0:
		return humanize.IBytes(*c.MemoryBytes)
	}
	return humanize.IBytes(*c.MemoryBytes) + " / " + humanize.IBytes(*c.MemoryLimitBytes)
}

func diskUse(c report.Container) string {
	if c.Disk == nil {
		return ""
	}
	return humanize.IBytes(c.Disk.TotalBytes)
}
