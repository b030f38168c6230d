package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/status"
)

// statusColumns says which give way on a narrow terminal: those with the highest dropOrder first.
var statusColumns = []column{
	{title: "NAME", least: 16},
	{title: "STATE", dropOrder: 2},
	{title: "RESTARTS", dropOrder: 5},
	{title: "CPU"},
	{title: "MEMORY"},
	{title: "NET IN/OUT", dropOrder: 3},
	{title: "READ/WRITE", dropOrder: 6},
	{title: "DISK", dropOrder: 4},
	{title: "PIDS", dropOrder: 7},
	{title: "CONDITION", dropOrder: 1},
	{title: "REASON"},
	{title: "MESSAGE", least: 12, dropOrder: 8},
}

var sortedColumn = map[status.Order]string{
	status.ByRestarts: "RESTARTS", status.ByNetwork: "NET IN/OUT", status.ByIO: "READ/WRITE", status.ByDisk: "DISK", status.ByPIDs: "PIDS",
}

// tableLines gives each condition a line that names its container, so that grep finds both. A width
// of 0 is no limit.
func tableLines(node status.Node, settings *config.Config, width int) []string {
	var rows [][]string
	groups := settings.Order.Arrange(node.Containers, !settings.Grouped)
	for _, g := range groups {
		if len(groups) > 1 || g.Total.Name != "" {
			total := g.Total
			total.Name = "[" + cmp.Or(total.Name, "no project") + "]"
			total.State = "total"
			rows = append(rows, cells(total, status.Condition{}))
		}
		for _, c := range g.Members {
			if len(c.Conditions) == 0 {
				rows = append(rows, cells(c, lastExit(c)))
			}
			for _, condition := range c.Conditions {
				rows = append(rows, cells(c, condition))
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	columns := slices.Clone(statusColumns)
	for i, c := range columns {
		if c.title == sortedColumn[settings.Order] {
			columns[i].dropOrder = 0
		}
	}
	return layOut(columns, rows, width)
}

// lastExit fills the columns of a container that has no condition, and runs again after an exit.
func lastExit(c status.Container) status.Condition {
	if c.ExitReason == "" || c.State != "running" {
		return status.Condition{}
	}
	return status.Condition{Message: "last exit: " + withCause(c.ExitReason, c.ExitCause)}
}

func summaryLines(node status.Node) []string {
	unwell := len(node.Containers) - len(slices.DeleteFunc(slices.Clone(node.Containers), status.IsUnwell))
	lines := []string{fmt.Sprintf("%s, %d unwell.", status.Count(len(node.Containers), "container"), unwell)}
	if len(node.Runtimes) == 0 {
		lines = append(lines, "The exporter knows no runtime; container_exporter doctor says why.")
	}
	for _, runtime := range node.Runtimes {
		if !runtime.Up {
			lines = append(lines, status.SafeText(runtimeLine(runtime)))
		}
	}
	return lines
}

// runtimeLine is for a runtime that is not up.
func runtimeLine(runtime status.Runtime) string {
	if runtime.Connecting {
		return fmt.Sprintf("%s at %s is connecting, so containers may be missing.", runtime.Name, runtime.Address)
	}
	return fmt.Sprintf("%s at %s is down, so this may be out of date: %s", runtime.Name, runtime.Address, runtime.Error)
}

func cells(c status.Container, condition status.Condition) []string {
	row := []string{
		c.Name, c.State, strconv.Itoa(c.Restarts), ifKnown(c.CPUCores, status.Cores), memory(c), rates(c.Network), rates(c.IO),
		diskUse(c.Disk), ifKnown(c.PIDs, func(n uint64) string { return strconv.FormatUint(n, 10) }),
		condition.Type, withCause(condition.Reason, condition.Cause), condition.Message,
	}
	for i, cell := range row {
		row[i] = cmp.Or(status.SafeText(cell), "-")
	}
	return row
}

func withCause(reason, cause string) string {
	if cause == "" || cause == reason {
		return reason
	}
	return reason + "/" + cause
}

func ifKnown[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func memory(c status.Container) string {
	if c.MemoryBytes == nil || c.MemoryLimitBytes == nil || *c.MemoryLimitBytes == 0 {
		return ifKnown(c.MemoryBytes, humanize.IBytes)
	}
	return humanize.IBytes(*c.MemoryBytes) + " / " + humanize.IBytes(*c.MemoryLimitBytes)
}

func diskUse(d *status.Disk) string {
	if !d.HasTotal() {
		return ""
	}
	if d.SharedBytes == 0 {
		return humanize.IBytes(*d.TotalBytes)
	}
	return fmt.Sprintf("%s (%s shared)", humanize.IBytes(*d.TotalBytes), humanize.IBytes(d.SharedBytes))
}

func rates(t *status.Traffic) string {
	if !t.HasRates() {
		return ""
	}
	return humanize.IBytes(uint64(*t.InPerSecond)) + "/s " + humanize.IBytes(uint64(*t.OutPerSecond)) + "/s"
}
