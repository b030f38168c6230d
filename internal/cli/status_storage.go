package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"container_exporter/internal/status"
)

// storageBlocks has a table for each file system. A width of 0 is no limit.
func storageBlocks(storage *status.Storage, width int) (blocks [][]string) {
	for _, f := range storage.Filesystems {
		var rows [][]string
		for _, use := range f.Uses {
			rows = append(rows, []string{cmp.Or(status.IfKnown(use.Bytes, status.Bytes), "not yet measured"), status.SafeText(useName(use))})
			for _, v := range use.Largest {
				rows = append(rows, []string{"  " + status.Bytes(v.Bytes), "  " + status.SafeText(v.Name)})
			}
		}
		heading := []string{status.SafeText(fullnessLine(f))}
		table := layOut([]column{{title: "SIZE"}, {title: "USED BY"}}, rows, width)
		blocks = append(blocks, append(heading, table...))
	}
	if len(storage.PendingRuntimes) > 0 {
		blocks = append(blocks, []string{status.SafeText("Not yet measured: " + strings.Join(storage.PendingRuntimes, ", ") + ".")})
	}
	if at := storage.MeasuredAt; !at.IsZero() {
		blocks = append(blocks, []string{"The oldest size was measured at " + at.Local().Format(time.TimeOnly) + "."})
	}
	return blocks
}

func fullnessLine(f status.Filesystem) string {
	if f.Usage == nil {
		return f.Device + " does not say how full it is."
	}
	return fmt.Sprintf("%s is %s full: %s used, %s available.",
		f.Device, status.PercentFull(f.Usage.Ratio), status.Bytes(f.Usage.UsedBytes), status.Bytes(f.Usage.AvailableBytes))
}

func useName(use status.Use) string {
	if use.InUse == nil {
		return "all else"
	}
	name := use.Runtime + " " + strings.ReplaceAll(use.Kind, "_", " ")
	if *use.InUse {
		return name + ", in use"
	}
	return name + ", unused"
}
