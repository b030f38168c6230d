package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"container_exporter/internal/status"
)

// tableRow is a container or a group's total, with one of its conditions.
type tableRow struct {
	status.Container
	condition status.Condition
}

// statusColumn is a column of the table of containers.
type statusColumn struct {
	column
	// order is the one that sorts by it, if any.
	order status.Order
	cell  func(r *tableRow) string
}

const stateTitle = "STATE"

var statusColumns = []statusColumn{
	{column{title: "NAME", least: 16, keepsEnd: true}, status.ByName, func(r *tableRow) string { return r.Name }},
	{column{title: stateTitle, dropOrder: 4}, "", stateCell},
	{column{title: "RESTARTS", dropOrder: 8}, status.ByRestarts, func(r *tableRow) string { return strconv.Itoa(r.Restarts) }},
	{column{title: "CPU", dropOrder: 2, isKey: true}, status.ByCPU, func(r *tableRow) string { return status.IfKnown(r.CPUCores, status.Cores) }},
	{column{title: "MEMORY", dropOrder: 1, isKey: true}, status.ByMemory, memoryCell},
	{column{title: "LIMIT", dropOrder: 6}, status.ByLimit, limitCell},
	{column{title: "NET IN/OUT", dropOrder: 7}, status.ByNetwork, networkCell},
	{column{title: "READ/WRITE", dropOrder: 10}, status.ByIO, func(r *tableRow) string { return rates(r.IO) }},
	{column{title: "DISK", dropOrder: 9}, status.ByDisk, diskCell},
	{column{title: "PIDS", dropOrder: 11}, status.ByPIDs, func(r *tableRow) string { return status.IfKnown(r.PIDs, formatCount) }},
	{column{title: "ALERT", dropOrder: 5}, "", func(r *tableRow) string { return alertText(r.condition) }},
	{column{title: "CONDITION", dropOrder: 3}, "", func(r *tableRow) string { return r.condition.Type }},
	{column{title: "REASON"}, "", func(r *tableRow) string { return withCause(r.condition.Reason, r.condition.Cause) }},
	{column{title: "MESSAGE", least: 20}, "", func(r *tableRow) string { return r.condition.Message }},
}

// tableLines leaves out the columns that have no value, unless the width is 0, which is no limit.
func tableLines(node status.Node, view status.View, width int) []string {
	rows := tableRows(node, view)
	if len(rows) == 0 {
		return nil
	}
	hasWarning := slices.ContainsFunc(rows, func(r tableRow) bool { return r.Stale || r.State == status.StateRemoved })
	var columns []column
	cells := make([][]string, len(rows))
	for _, c := range statusColumns {
		isSorted := c.order != "" && c.order == view.Order
		hasValue := slices.ContainsFunc(rows, func(r tableRow) bool { return c.cell(&r) != "" })
		if width > 0 && !hasValue && !isSorted {
			continue
		}
		if isSorted || c.title == stateTitle && hasWarning {
			c.dropOrder = 0
		}
		columns = append(columns, c.column)
		for i := range rows {
			cells[i] = append(cells[i], cmp.Or(status.SafeText(c.cell(&rows[i])), "-"))
		}
	}
	return layOut(columns, cells, width)
}

// tableRows gives each condition a row that names its container, so that grep finds both.
func tableRows(node status.Node, view status.View) (rows []tableRow) {
	groups := view.Arrange(node.Containers)
	for _, g := range groups {
		if len(groups) > 1 || g.Total.Name != "" {
			rows = append(rows, totalRow(g))
		}
		for _, c := range g.Members {
			if len(c.Conditions) == 0 {
				rows = append(rows, tableRow{Container: c, condition: lastExit(c)})
			}
			for _, condition := range c.Conditions {
				rows = append(rows, tableRow{Container: c, condition: condition})
			}
		}
	}
	return rows
}

func totalRow(g status.Group) tableRow {
	name := cmp.Or(g.Total.Name, "no project")
	if len(g.Members) < g.Size {
		name += fmt.Sprintf(": %d of %d", len(g.Members), g.Size)
	}
	total := g.Total
	total.Name = "[" + name + "]"
	total.State = "total"
	return tableRow{Container: total}
}

// lastExit fills the columns of a container that has no condition, and runs again after an exit.
func lastExit(c status.Container) status.Condition {
	if c.ExitReason == "" || c.State != "running" {
		return status.Condition{}
	}
	return status.Condition{Message: "last exit: " + withCause(c.ExitReason, c.ExitCause)}
}

func withCause(reason, cause string) string {
	if cause == "" || cause == reason {
		return reason
	}
	return reason + "/" + cause
}

func alertText(c status.Condition) string {
	if c.Exempt != "" {
		return "exempt: " + c.Exempt
	}
	return c.Alert
}

func formatCount(n uint64) string { return strconv.FormatUint(n, 10) }

func stateCell(r *tableRow) string {
	if r.Stale {
		return cmp.Or(r.State, "-") + " (stale)"
	}
	return r.State
}

// withLimit gives "used / limit", as far as they are known.
func withLimit[T any](used, limit *T, format func(T) string) string {
	if used == nil || limit == nil {
		return status.IfKnown(used, format)
	}
	return format(*used) + " / " + format(*limit)
}

func memoryCell(r *tableRow) string {
	return withLimit(r.MemoryBytes, r.MemoryLimitBytes, status.Bytes)
}

func limitCell(r *tableRow) string {
	return status.IfKnown(r.NearestLimit, func(l status.Limit) string { return status.Percent(l.Ratio) + " " + string(l.Kind) })
}

func networkCell(r *tableRow) string {
	if r.PodNetwork.HasRates() {
		return rates(r.PodNetwork) + " (pod)"
	}
	return rates(r.Network)
}

func diskCell(r *tableRow) string {
	d := r.Disk
	if !d.HasTotal() {
		return ""
	}
	if d.SharedBytes == 0 {
		return status.Bytes(*d.TotalBytes)
	}
	return fmt.Sprintf("%s (%s shared)", status.Bytes(*d.TotalBytes), status.Bytes(d.SharedBytes))
}

func rates(t *status.Traffic) string {
	if !t.HasRates() {
		return ""
	}
	return status.Rate(*t.InPerSecond) + " " + status.Rate(*t.OutPerSecond)
}
