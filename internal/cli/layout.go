package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// column is one of a table that must fit a terminal.
type column struct {
	title string
	// least is the width to which it may be cut, or 0 if it may not.
	least int
	// dropOrder is highest for the first to be left out, and 0 for one that always stays.
	dropOrder int
	// isKey is true if it stays until the others have been cut to their least. Such columns have the lowest dropOrder.
	isKey bool
	// keepsEnd has it cut in the middle, since names that begin alike differ at their end.
	keepsEnd bool

	index, width int
}

const columnGap = 2

// layOut aligns rows under their titles. To fit a width other than 0, it leaves columns out and cuts others.
func layOut(columns []column, rows [][]string, width int) (lines []string) {
	titles := make([]string, len(columns))
	for i := range columns {
		c := &columns[i]
		titles[i] = c.title
		c.index = i
		c.width = len(c.title)
		for _, row := range rows {
			c.width = max(c.width, runewidth.StringWidth(row[i]))
		}
	}
	if width > 0 {
		columns = fit(columns, width)
	}
	for _, row := range append([][]string{titles}, rows...) {
		var line strings.Builder
		for _, c := range columns {
			line.WriteString(runewidth.FillRight(c.cut(row[c.index]), c.width+columnGap))
		}
		lines = append(lines, cut(strings.TrimRight(line.String(), " "), width))
	}
	return lines
}

// fit leaves columns out until the others have twice their least width, and the key ones only until they have their least.
func fit(columns []column, width int) []column {
	excess := func(widthOf func(column) int) int {
		total := -columnGap - width
		for _, c := range columns {
			total += widthOf(c) + columnGap
		}
		return total
	}
	for {
		next := slices.MaxFunc(columns, func(a, b column) int { return a.dropOrder - b.dropOrder })
		wanted := column.roomyWidth
		if next.isKey {
			wanted = column.leastWidth
		}
		if next.dropOrder == 0 || excess(wanted) <= 0 {
			break
		}
		columns = slices.DeleteFunc(columns, func(c column) bool { return c.index == next.index })
	}
	for _, narrowest := range []func(column) int{column.roomyWidth, column.leastWidth} {
		for i, c := range slices.Backward(columns) {
			columns[i].width = max(narrowest(c), c.width-max(excess(func(c column) int { return c.width }), 0))
		}
	}
	return columns
}

func (c column) leastWidth() int { return min(c.width, cmp.Or(c.least, c.width)) }
func (c column) roomyWidth() int { return min(c.width, cmp.Or(2*c.least, c.width)) }

const ellipsis = "…"

func (c column) cut(text string) string {
	excess := runewidth.StringWidth(text) - c.width
	if !c.keepsEnd || excess <= 0 {
		return cut(text, c.width)
	}
	start := runewidth.Truncate(text, c.width/4, "") + ellipsis
	return start + runewidth.TruncateLeft(text, excess+runewidth.StringWidth(start), "")
}

// cut leaves text whole for a width of 0.
func cut(text string, width int) string {
	if width == 0 {
		return text
	}
	return runewidth.Truncate(text, width, ellipsis)
}
